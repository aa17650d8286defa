# vidcap: from raw videos and captions to trained captioners and a results table.
#
#     snakemake --cores 8 results/tables/msrvtt.tsv
#
# The config is config/config.yaml, with vidcap.yaml and then --configfile laid over it.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/downloads.smk"
include: "workflow/rules/corpus.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/entities.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/captions.smk"
include: "workflow/rules/tables.smk"
include: "workflow/rules/reports.smk"
include: "workflow/rules/library.smk"


# The table, report and bundles of each dataset that you have added, or else of the demo.
rule all:
    default_target: True
    input:
        planned(lambda plan, w: reports.default_targets(project)),
