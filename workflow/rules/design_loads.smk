checkpoint design_round:
    output:
        stamp=touch(RUN_DIRECTORY / "{step}.design_round"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("{step}.design_round"),
    threads: TRAINING_THREADS
    conda:
        CONDA_ENVIRONMENT
    message:
        "Searching for the scenarios that govern the design loads"
    script:
        "../../scripts/design_round.py"


rule design_loads:
    input:
        dataset=adapter.get_stamp("extract"),
        model=adapter.get_stamp("train"),
    output:
        stamp=adapter.get_stamp("design_loads"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("design_loads"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Writing {params.results_directory}/design_loads.csv"
    script:
        "../../scripts/design_loads.py"
