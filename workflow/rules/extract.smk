rule extract:
    localrule: True
    retries: 0
    input:
        cases=adapter.require_goal("cases"),
    output:
        stamp=adapter.get_stamp("extract"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("extract"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Collecting the loads into {params.results_directory}/dataset.h5"
    script:
        "../../scripts/extract.py"


# Every stage up to the report, from the finished cases. Nothing is simulated.
rule partial:
    input:
        stages=adapter.list_final_stamps,
