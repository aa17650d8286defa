# Cross-entropy comes first. RL goes on from the same seed's model, and with the entailment penalty
# it may use a classifier that is distilled on that model's samples.

WITHOUT_RL, WITH_RL = jobs.either("models", training.rl_models)
TRAINING_DATA = dict(
    train_clips="results/{dataset}/corpus/train.json",
    train_features=planned(training.features, "train"),
    train_entities=planned(training.entities, "train"),
    val_clips="results/{dataset}/corpus/val.json",
    val_features=planned(training.features, "val"),
    val_entities=planned(training.entities, "val"),
    vocabulary=planned(training.vocabulary),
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
        start=planned(training.start),  # With `init_from`.
        pretrained=planned(training.pretrained),
    output:
        **MODEL,
    log:
        "results/logs/{dataset}/train_captioner/{model}.seed{seed}.log",
    wildcard_constraints:
        dataset=WITHOUT_RL,
    priority: planned(training.priority)
    conda:
        ENVIRONMENT
    threads: planned(training.threads)
    resources:
        **needs(mem_gb=12, minutes=720, gpu=training.gpus),
    params:
        **job("train_xe", training.arguments),
    script:
        "../scripts/train_xe.py"


rule sample_captions:
    input:
        weights=planned(
            lambda plan, w: systems.weights_in([captions.sampler(plan).members[0].model])
        ),
        taggers=planned(lambda plan, w: systems.weights_in(captions.sampler(plan).taggers)),
        features=planned(
            lambda plan, w: plan.feature_files("train", captions.sampler(plan).feature_sets)
        ),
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
        **job("sample_captions", captions.sampling),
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
        **job(
            "distil_entailment",
            lambda plan, w: {
                "entailment": only(
                    plan.dataset.entailment, "model", "revision", "beta", "distillation"
                )
            },
        ),
    script:
        "../scripts/distil_entailment.py"


rule train_captioner_rl:
    """Go on with RL. What a profile or an option gives for train_captioner holds here too."""
    input:
        **TRAINING_DATA,
        start=planned(training.start),  # The weights that train_captioner made.
        pretrained=planned(training.pretrained),
        distilled=planned(training.distilled),
        grounded=planned(training.grounded),  # For the grounding reward.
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
        **job("train_rl", training.arguments),
    script:
        "../scripts/train_rl.py"
