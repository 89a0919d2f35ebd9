rule validate:
    input:
        dataset=adapter.get_stamp("extract"),
        tuning=adapter.list_tuning_stamps,
    output:
        stamp=adapter.get_stamp("validate"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("validate"),
    threads: TRAINING_THREADS
    conda:
        CONDA_ENVIRONMENT
    message:
        "Validating on held-out source positions"
    script:
        "../../scripts/validate.py"
