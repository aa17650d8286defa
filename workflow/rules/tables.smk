rule score_captions:
    """Score all rows at once, so that Java and the NLI model start once."""
    input:
        clips=planned(scores.scored_clips),
        captions=planned(scores.scored_captions, "captions"),
        seeds=planned(scores.scored_captions, "seeds"),
        grounded=planned(scores.grounded),
        pretrained=planned(scores.scoring_models),
    output:
        scores="results/{dataset}/scores/{selection}{part}.json",
    log:
        "results/logs/{dataset}/score_captions/{selection}{part}.log",
    wildcard_constraints:
        selection=r"([\w+.-]+/)?",  # One system or sweep; if empty, the dataset's systems.
        part="val|test|cv|ablation",
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        **needs(mem_gb=8, minutes=120, gpu=True),
    params:
        **job("score_captions", scores.scoring),
    script:
        "../scripts/score_captions.py"


rule find_copies:
    input:
        features=planned(scores.compared_features),
    output:
        copies="results/{dataset}/copies.json",
    log:
        "results/logs/{dataset}/find_copies.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_gb=4, minutes=30),
    params:
        **job("find_copies", scores.content_keys),
    script:
        "../scripts/find_copies.py"


rule report_data:
    input:
        clips=planned(scores.all_clips),
        indexes=planned(scores.all_shards),
        vocabularies=planned(scores.vocabulary_files),
        copies="results/{dataset}/copies.json",
    output:
        table=report("results/{dataset}/data_report.tsv", category="Data"),
        report="results/{dataset}/data_report.json",
    log:
        "results/logs/{dataset}/report_data.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("report_data", scores.data_report),
    script:
        "../scripts/report_data.py"


rule write_table:
    input:
        scores=planned(lambda plan, w: list(scores.score_files(plan).values())),
        data="results/{dataset}/data_report.json",
        beside=planned(scores.beside_the_table),
    output:
        table=report("results/tables/{dataset}.tsv", category="Tables"),
        seeds=report("results/tables/{dataset}.seeds.tsv", category="Tables"),
        significance=report("results/tables/{dataset}.significance.tsv", category="Tables"),
        markdown="results/tables/{dataset}.md",
        latex="results/tables/{dataset}.tex",
        provenance="results/tables/{dataset}.provenance.json",
    log:
        "results/logs/{dataset}/write_table.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("write_table"),
    script:
        "../scripts/write_table.py"


rule write_development_table:
    """The table on validation, or pooled over the folds. Neither touches the test split."""
    input:
        scores="results/{dataset}/scores/{part}.json",
    output:
        table=report("results/tables/{dataset}.{part}.tsv", category="Tables"),
        seeds="results/tables/{dataset}.{part}.seeds.tsv",
        significance="results/tables/{dataset}.{part}.significance.tsv",
        provenance="results/tables/{dataset}.{part}.provenance.json",
    log:
        "results/logs/{dataset}/write_development_table/{part}.log",
    wildcard_constraints:
        part="val|cv",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("write_development_table"),
    script:
        "../scripts/write_development_table.py"


rule write_ablation_table:
    input:
        scores="results/{dataset}/scores/ablation.json",
        clips=planned(scores.ablation_clips),
    output:
        table=report("results/tables/{dataset}.ablation.tsv", category="Tables"),
        significance="results/tables/{dataset}.ablation.significance.tsv",
        provenance="results/tables/{dataset}.ablation.provenance.json",
    log:
        "results/logs/{dataset}/write_ablation_table.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("write_ablation_table", lambda plan, w: {"folds": scores.ablation_folds(plan)}),
    script:
        "../scripts/write_ablation_table.py"


rule write_sweep_table:
    input:
        scores="results/{dataset}/scores/{system}/val.json",
    output:
        table=report("results/tables/{dataset}.{system}.sweep.tsv", category="Tables"),
        plot=report("results/tables/{dataset}.{system}.sweep.png", category="Tables"),
        provenance="results/tables/{dataset}.{system}.sweep.provenance.json",
    log:
        "results/logs/{dataset}/write_sweep_table/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("write_sweep_table", scores.sweep_points),
    script:
        "../scripts/write_sweep_table.py"


rule write_tagger_table:
    input:
        scores=planned(
            lambda plan, w: [f for by in scores.tagger_scores(plan).values() for f in by.values()]
        ),
        mined=planned(
            lambda plan, w: [
                f"{plan.folder}/entities/mined/{split}.json"
                for split in scores.scored_splits(plan)
            ]
        ),
        train_mined="results/{dataset}/entities/mined/train.json",
        vocabulary="results/{dataset}/entities/vocabulary.tsv",
    output:
        table=report("results/tables/{dataset}.tagger.tsv", category="Tables"),
        provenance="results/tables/{dataset}.tagger.provenance.json",
    log:
        "results/logs/{dataset}/write_tagger_table.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(
            "write_tagger_table",
            lambda plan, w: {
                "scores": scores.tagger_scores(plan),
                "threshold": plan.dataset.tagger.threshold,
            },
        ),
    script:
        "../scripts/write_tagger_table.py"
