rule train:
    input:
        dataset=adapter.get_stamp("extract"),
        tuning=adapter.list_tuning_stamps,
    output:
        stamp=adapter.get_stamp("train"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("train"),
    threads: TRAINING_THREADS
    conda:
        CONDA_ENVIRONMENT
    message:
        "Training the surrogate"
    script:
        "../../scripts/train.py"
