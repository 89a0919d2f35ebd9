rule sample:
    localrule: True
    retries: 0
    input:
        preflight=adapter.initialize_workflow,
    output:
        stamp=adapter.get_stamp("sample"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("sample"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Writing the scenarios, the probes and their preview"
    script:
        "../../scripts/sample.py"
