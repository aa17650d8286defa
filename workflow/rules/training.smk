# Cross-entropy comes first. RL goes on from the same seed's model, and with the entailment penalty
# it may use a classifier that is distilled on that model's samples.

WITHOUT_RL, WITH_RL = jobs.either("models", "systems", "rl")
TRAINING_DATA = dict(
    train_clips="results/{dataset}/corpus/train.json",
    train_features=planned(
        lambda plan, w: plan.feature_files("train", training.feature_sets(plan, w))
    ),
    train_entities=planned(training.entities, "train"),
    val_clips="results/{dataset}/corpus/val.json",
    val_features=planned(lambda plan, w: plan.feature_files("val", training.feature_sets(plan, w))),
    val_entities=planned(training.entities, "val"),
    vocabulary=planned(training.vocabulary),
    start=planned(lambda plan, w: training.start(plan, w)[1]),
)
TRAINING_PARAMS = dict(
    captioner=training.captioner,
    start=lambda plan, w: training.start(plan, w)[0],
    nli=lambda plan, w: training.penalty(plan, w) and systems.nli_settings(plan),
    feature_sets=lambda plan, w: in_order(training.feature_sets(plan, w)),
    gpus=lambda plan, w: count if (count := training.gpus(plan, w)) > 1 else untracked(1),
)
MODEL = dict(
    weights="results/{dataset}/models/{model}/seed{seed}/weights.safetensors",
    description="results/{dataset}/models/{model}/seed{seed}/model.json",
    history="results/{dataset}/models/{model}/seed{seed}/history.tsv",
    provenance="results/{dataset}/models/{model}/seed{seed}/provenance.json",
)


rule train_captioner:
    """Train one seed of a model with cross-entropy."""
    input:
        **TRAINING_DATA,
        pretrained=planned(training.tower),
    output:
        **MODEL,
    log:
        "results/logs/{dataset}/train_captioner/{model}.seed{seed}.log",
    wildcard_constraints:
        dataset=WITHOUT_RL,
    # Distillation waits for the first seed of `xe`, and can then run beside the others.
    priority: planned(lambda plan, w: w.model == "xe" and int(w.seed) == plan.experiment.seeds("xe")[0])
    conda:
        ENVIRONMENT
    threads: planned(training.threads)
    resources:
        **needs(mem_gb=12, minutes=720, gpu=training.gpus),
    params:
        **job(**TRAINING_PARAMS, xe=lambda plan, w: training.system(plan, w).xe),
    script:
        "../scripts/train_xe.py"


rule sample_captions:
    input:
        weights=planned(lambda plan, w: weights_in(training.sampler(plan).members[0].model)),
        taggers=planned(lambda plan, w: weights_in(*training.sampler(plan).taggers)),
        features=planned(training.sampled_features),
    output:
        samples="results/{dataset}/entailment/samples.json",
    log:
        "results/logs/{dataset}/sample_captions.log",
    priority: 1
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=6, minutes=60, gpu=True),
    params:
        **job(
            system=untracked(lambda plan, w: training.sampler(plan)),
            features=untracked(training.sampled_features),
            captioners=lambda plan, w: captioners_of(plan, "xe"),
            count=lambda plan, w: plan.dataset.entailment.distillation.samples_per_video,
        ),
    script:
        "../scripts/sample_captions.py"


rule distil_entailment:
    input:
        clips="results/{dataset}/corpus/train.json",
        samples="results/{dataset}/entailment/samples.json",
        pretrained=planned(lambda plan, w: plan.nli_model()),
    output:
        weights="results/{dataset}/entailment/weights.safetensors",
        agreement="results/{dataset}/entailment/agreement.tsv",
        provenance="results/{dataset}/entailment/provenance.json",
    log:
        "results/logs/{dataset}/distil_entailment.log",
    priority: 1  # It is long, and every seed of CIDEnt training waits for it.
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=8, minutes=240, gpu=True),
    params:
        **job(entailment=lambda plan, w: systems.nli_settings(plan, "beta", "distillation")),
    script:
        "../scripts/distil_entailment.py"


rule train_captioner_rl:
    """Go on with RL, from the weights that train_captioner made."""
    input:
        **TRAINING_DATA,
        pretrained=planned(training.rl_models),
        distilled=planned(training.distilled),
        grounded=planned(training.grounded),
    output:
        **MODEL,
    log:
        "results/logs/{dataset}/train_captioner/{model}.seed{seed}.log",
    wildcard_constraints:
        dataset=WITH_RL,
    conda:
        ENVIRONMENT
    threads: planned(training.threads)
    resources:
        **needs(mem_gb=12, minutes=720, gpu=training.gpus),
    params:
        **job(
            **TRAINING_PARAMS,
            rl=lambda plan, w: training.system(plan, w).rl,
            grounding=lambda plan, w: training.grounding(plan, w) or untracked({}),
            claims=lambda plan, w: training.claims(plan, w) or untracked(None),
        ),
    script:
        "../scripts/train_rl.py"
