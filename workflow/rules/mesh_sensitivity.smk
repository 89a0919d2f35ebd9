rule mesh_sensitivity:
    localrule: True
    retries: 0
    input:
        runs=adapter.require_goal("mesh"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("mesh_sensitivity"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Comparing the two meshes on the structure"
    script:
        "../../scripts/check_structure.py"


checkpoint evaluate_mesh:
    localrule: True
    retries: 0
    output:
        stamp=touch(RUN_DIRECTORY / "{step}.evaluate_mesh"),
    params:
        results_directory=RESULTS,
    log:
        adapter.get_log("{step}.evaluate_mesh"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Evaluating mesh convergence"
    script:
        "../../scripts/evaluate_mesh.py"
