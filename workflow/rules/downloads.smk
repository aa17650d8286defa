# All that needs the network. These rules run where Snakemake does, never on a compute node.
# They come first, so that a model which can't be had stops a run at its start.


rule download_model:
    output:
        pin="results/pretrained/{repository}/{revision}.json",
    log:
        "results/logs/download_model/{repository}/{revision}.log",
    wildcard_constraints:
        revision=r"[\w.-]+",
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("download_model"),
    script:
        "../scripts/download_model.py"


rule download_stanza:
    output:
        models=directory("resources/stanza"),
    log:
        "results/logs/download_stanza.log",
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("download_stanza"),
    script:
        "../scripts/download_stanza.py"


rule download_all:
    input:
        planned(scores.downloads),
    output:
        touch("results/{dataset}/downloads.txt"),
    localrule: True
