rule train_captioner:
    """Train one seed of a model: with cross-entropy, or with RL from the same seed's XE model."""
    input:
        unpack(planned(training.inputs)),
    output:
        weights="results/{dataset}/models/{model}/seed{seed}/weights.safetensors",
        description="results/{dataset}/models/{model}/seed{seed}/model.json",
        history="results/{dataset}/models/{model}/seed{seed}/history.tsv",
        provenance="results/{dataset}/models/{model}/seed{seed}/provenance.json",
    log:
        "results/logs/{dataset}/train_captioner/{model}.seed{seed}.log",
    priority: planned(training.priority)
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=12, minutes=720, gpu=True),
    params:
        **job(training.script, training.arguments),
    script:
        "../scripts/{params.script}.py"


rule sample_captions:
    input:
        unpack(planned(captions.sampling_inputs)),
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
