# A system's files. Each is none where the system does without it.
SYSTEM = dict(
    weights=planned(systems.weights),
    taggers=planned(systems.taggers),
    neighbours=planned(systems.neighbours),
    distilled=planned(systems.distilled),
)
OURS, OUTSIDE = jobs.either("captions", captions.outside_systems)


rule index_neighbours:
    input:
        clips="results/{dataset}/corpus/train.json",
        features=planned(
            lambda plan, w: plan.feature_files("train", plan.system(w.system).neighbour_features)
        ),
    output:
        neighbours="results/{dataset}/neighbours/{system}.safetensors",
    log:
        "results/logs/{dataset}/index_neighbours/{system}.log",
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=8, minutes=30),
    params:
        **job("index_neighbours", captions.indexing),
    script:
        "../scripts/index_neighbours.py"


rule caption_split:
    """Caption by beam search, by consensus, or with a bundle from elsewhere."""
    input:
        **SYSTEM,
        pretrained=planned(systems.pretrained),
        bundle=planned(captions.source_bundle),
        features=planned(captions.features),
    output:
        captions="results/{dataset}/captions/{system}/{split}.json",
        seeds="results/{dataset}/captions/{system}/{split}.seeds.json",
        details="results/{dataset}/captions/{system}/{split}.details.json",
    log:
        "results/logs/{dataset}/caption_split/{system}.{split}.log",
    wildcard_constraints:
        dataset=OURS,
    conda:
        ENVIRONMENT
    threads: planned(captions.threads)
    resources:
        **needs(mem_gb=8, minutes=60, gpu=captions.uses_networks),
    params:
        **job("caption_split", captions.captioning),
    script:
        "../scripts/caption_split.py"


rule import_captions:
    """Captions that were made elsewhere. Their content is in the stamp."""
    output:
        captions="results/{dataset}/captions/{system}/{split}.json",
        seeds="results/{dataset}/captions/{system}/{split}.seeds.json",
        details="results/{dataset}/captions/{system}/{split}.details.json",
    log:
        "results/logs/{dataset}/import_captions/{system}.{split}.log",
    wildcard_constraints:
        dataset=OUTSIDE,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("import_captions", captions.importing),
    script:
        "../scripts/import_captions.py"


rule write_challenge_captions:
    input:
        captions="results/{dataset}/captions/{system}/{split}.json",
    output:
        captions="results/{dataset}/captions/{system}/{split}.challenge.json",
    log:
        "results/logs/{dataset}/write_challenge_captions/{system}.{split}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("write_challenge_captions"),
    script:
        "../scripts/write_challenge_captions.py"


rule calibrate_confidence:
    input:
        **SYSTEM,
        pretrained=planned(captions.calibration_models),
        features=planned(lambda plan, w: list(captions.calibration_features(plan, w).values())),
        clips="results/{dataset}/corpus/val.json",
        details="results/{dataset}/captions/{system}/val.details.json",
    output:
        calibration="results/{dataset}/calibrations/{system}.calibration.json",
    log:
        "results/logs/{dataset}/calibrate_confidence/{system}.log",
    conda:
        ENVIRONMENT
    threads: planned(captions.threads)
    resources:
        **needs(mem_gb=8, minutes=60, gpu=True),
    params:
        **job("calibrate_confidence", captions.calibrating),
    script:
        "../scripts/calibrate_confidence.py"


rule write_bundle:
    input:
        **SYSTEM,
        pretrained=planned(captions.bundled_models),
        calibration=planned(captions.calibration),
        # Scored alone, so that a bundle waits for no other system.
        scores=planned(lambda plan, w: list(scores.score_files(plan, f"{w.system}/").values())),
    output:
        bundle=directory("results/{dataset}/bundles/{system}"),
    log:
        "results/logs/{dataset}/write_bundle/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("write_bundle", captions.bundling),
    script:
        "../scripts/write_bundle.py"
