rule report:
    localrule: True
    retries: 0
    input:
        scenarios=adapter.get_stamp("sample"),
        dataset=adapter.get_stamp("extract"),
        model=adapter.get_stamp("train"),
        metrics=adapter.get_stamp("validate"),
        optional=adapter.list_optional_stamps,
    output:
        stamp=adapter.get_stamp("report"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("report"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Writing {params.results_directory}/report.html"
    script:
        "../../scripts/report.py"
