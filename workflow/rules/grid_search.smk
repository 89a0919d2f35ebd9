rule grid_search:
    localrule: True
    retries: 0
    input:
        points=adapter.list_grid_points,
    output:
        stamp=adapter.get_stamp("grid_search"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("grid_search"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Choosing the best point of the grid"
    script:
        "../../scripts/grid_search.py"


rule grid_point:
    input:
        dataset=adapter.get_stamp("extract"),
    output:
        scores=adapter.campaign.get_grid_point_path("{index}"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("grid_point_{index}"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Evaluating point {wildcards.index} of the grid"
    script:
        "../../scripts/grid_point.py"
