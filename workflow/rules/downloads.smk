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
        **job(),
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
        **job(),
    script:
        "../scripts/download_stanza.py"


rule download_all:
    input:
        nli=planned(lambda plan, w: plan.nli_model()),
        claims=planned(lambda plan, w: plan.claim_models(systems.judges_claims(plan))),
        own=planned(lambda plan, w: plan.backbones(plan.dataset.features)),
        used=planned(lambda plan, w: plan.backbones(plan.experiment.feature_sets(plan.rows))),
        untuned=planned(lambda plan, w: [library.hub_models(plan, row) for row in plan.rows]),
        stanza=planned(lambda plan, w: systems.tagger_seeds(plan) and plan.stanza_models()),
    output:
        touch("results/{dataset}/downloads.txt"),
    localrule: True
