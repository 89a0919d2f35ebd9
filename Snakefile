include: "workflow/rules/common.smk"
include: "workflow/rules/sample.smk"
include: "workflow/rules/mesh_sensitivity.smk"
include: "workflow/rules/render.smk"
include: "workflow/rules/simulate.smk"
include: "workflow/rules/active_learning.smk"
include: "workflow/rules/extract.smk"
include: "workflow/rules/grid_search.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/design_loads.smk"
include: "workflow/rules/validate.smk"
include: "workflow/rules/compare.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        stages=adapter.list_final_stamps,
