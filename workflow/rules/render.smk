# For inspecting cases or running them by hand. A simulation job renders its own case.
rule render:
    localrule: True
    retries: 0
    input:
        scenarios=adapter.get_stamp("sample"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("render"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Writing the solver's input files"
    script:
        "../../scripts/render.py"
