rule compare:
    input:
        dataset=adapter.get_stamp("extract"),
    output:
        stamp=adapter.get_stamp("compare"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("compare"),
    threads: TRAINING_THREADS
    conda:
        CONDA_ENVIRONMENT
    message:
        "Comparing the surrogate families"
    script:
        "../../scripts/compare.py"
