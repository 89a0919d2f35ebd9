rule simulate:
    input:
        scenarios=adapter.get_stamp("sample"),
        cases=adapter.require_goal("cases"),


checkpoint batch:
    localrule: True
    input:
        jobs=adapter.list_batch_jobs,
    output:
        stamp=touch(RUN_DIRECTORY / "{step}.batch"),


rule simulate_builtin:
    output:
        stamp=touch(RUN_DIRECTORY / "{step}/{pack}.simulate_builtin"),
    params:
        results_directory=RESULTS,
        subject=adapter.dispatcher.describe_pack,
        cores=lambda wildcards, threads, resources: count_ranks(resources, threads),
    log:
        adapter.get_log("{step}/{pack}"),
    priority: adapter.dispatcher.get_priority
    conda:
        CONDA_ENVIRONMENT
    message:
        "Simulating {params.subject}"
    script:
        "../../scripts/simulate.py"


use rule simulate_builtin as simulate_blastfoam with:
    output:
        stamp=touch(RUN_DIRECTORY / "{step}/{pack}.simulate_blastfoam"),


use rule simulate_builtin as wedge_blastfoam with:
    output:
        stamp=touch(RUN_DIRECTORY / "{step}/{pack}.wedge_blastfoam"),


rule earlier_jobs:
    localrule: True
    output:
        stamp=touch(RUN_DIRECTORY / "{step}.earlier_jobs"),
    params:
        results_directory=RESULTS,
        cases=lambda wildcards: adapter.get_batch(wildcards).active_case_ids,
    log:
        adapter.get_log("{step}.earlier_jobs"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "Waiting for the jobs of an earlier run"
    script:
        "../../scripts/wait.py"


# Fails on purpose: the controller requests it to end a run in which jobs have started.
checkpoint stop:
    localrule: True
    retries: 0
    output:
        stamp=RUN_DIRECTORY / "{step}.stop",
    log:
        adapter.get_log("{step}.stop"),
    conda:
        CONDA_ENVIRONMENT
    message:
        "The campaign cannot continue"
    shell:
        "false"
