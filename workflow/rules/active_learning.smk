checkpoint choose_round:
    output:
        stamp=touch(RUN_DIRECTORY / "{step}.choose_round"),
    params:
        results_directory=RESULTS,
        case_count=lambda wildcards: int(wildcards.step.split("-")[-1]),
    log:
        adapter.get_log("{step}.choose_round"),
    threads: TRAINING_THREADS
    conda:
        CONDA_ENVIRONMENT
    message:
        "Choosing the scenarios that follow the first {params.case_count}"
    script:
        "../../scripts/choose_round.py"
