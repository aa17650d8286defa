TAGGER_INPUTS = dict(
    train_features=planned(lambda plan, w: plan.feature_files("train")),
    val_features=planned(lambda plan, w: plan.feature_files("val")),
    train_mined="results/{dataset}/entities/mined/train.json",
    val_mined="results/{dataset}/entities/mined/val.json",
    vocabulary="results/{dataset}/entities/vocabulary.tsv",
)


rule mine_entities:
    input:
        clips="results/{dataset}/corpus/{split}.json",
        stanza=planned(lambda plan, w: [ancient(f) for f in plan.stanza_models()]),
    output:
        mined="results/{dataset}/entities/mined/{split}.json",
    log:
        "results/logs/{dataset}/mine_entities/{split}.log",
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=6, minutes=120, gpu=lambda plan, w: plan.dataset.entities.miner == "stanza"),
    params:
        **job(entities=lambda plan, w: only(plan.dataset.entities, "miner", "stanza_folder")),
    script:
        "../scripts/mine_entities.py"


rule label_entities:
    input:
        mined="results/{dataset}/entities/mined/train.json",
    output:
        vocabulary="results/{dataset}/entities/vocabulary.tsv",
        videos="results/{dataset}/entities/videos.tsv",
    log:
        "results/logs/{dataset}/label_entities.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(
            min_videos=lambda plan, w: plan.dataset.entities.min_videos,
            least=untracked(training.entities_needed),
        ),
    script:
        "../scripts/label_entities.py"


rule train_tagger:
    input:
        **TAGGER_INPUTS,
    output:
        weights="results/{dataset}/taggers/seed{seed}/weights.safetensors",
        description="results/{dataset}/taggers/seed{seed}/tagger.json",
        history="results/{dataset}/taggers/seed{seed}/history.tsv",
        provenance="results/{dataset}/taggers/seed{seed}/provenance.json",
    log:
        "results/logs/{dataset}/train_tagger/seed{seed}.log",
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=6, minutes=120, gpu=True),
    params:
        **job(
            tagger=lambda plan, w: without(plan.dataset.tagger, "folds"),
            feature_sets=lambda plan, w: in_order(plan.dataset.features),
        ),
    script:
        "../scripts/train_tagger.py"


rule tag_videos:
    input:
        weights="results/{dataset}/taggers/seed{seed}/weights.safetensors",
        features=planned(lambda plan, w: plan.feature_files(w.split)),
    output:
        scores="results/{dataset}/taggers/seed{seed}/scores/{split}.h5",
    log:
        "results/logs/{dataset}/tag_videos/seed{seed}.{split}.log",
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=4, minutes=30),
    params:
        **job(),
    script:
        "../scripts/tag_videos.py"


rule tag_out_of_fold:
    input:
        **TAGGER_INPUTS,
    output:
        scores="results/{dataset}/taggers/seed{seed}/scores/out_of_fold.h5",
    log:
        "results/logs/{dataset}/tag_out_of_fold/seed{seed}.log",
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=6, minutes=480, gpu=True),
    params:
        **job(
            tagger=lambda plan, w: plan.dataset.tagger,
            feature_sets=lambda plan, w: in_order(plan.dataset.features),
        ),
    script:
        "../scripts/tag_out_of_fold.py"
