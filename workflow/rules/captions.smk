# A system's files. Each is none where the system does without it.
SYSTEM = dict(
    weights=planned(
        lambda plan, w: weights_in(*(m.model for m in captions.files(plan, w).members))
    ),
    taggers=planned(lambda plan, w: weights_in(*captions.files(plan, w).taggers)),
    neighbours=planned(lambda plan, w: (c := captions.files(plan, w).consensus) and c.neighbours),
    distilled=planned(
        lambda plan, w: (c := captions.files(plan, w).consensus) and weights_in(c.classifier)
    ),
)
CAPTIONS = dict(
    captions="results/{dataset}/captions/{system}/{split}.json",
    seeds="results/{dataset}/captions/{system}/{split}.seeds.json",
    details="results/{dataset}/captions/{system}/{split}.details.json",
)
OURS, UNTUNED, OUTSIDE = jobs.either("captions", "systems", "describer", "predictions")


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
        **job(
            consensus=lambda plan, w: plan.system(w.system).consensus,
            feature_sets=lambda plan, w: in_order(plan.system(w.system).neighbour_features),
        ),
    script:
        "../scripts/index_neighbours.py"


rule caption_split:
    """Caption by beam search, by consensus, or with a bundle from elsewhere."""
    input:
        **SYSTEM,
        pretrained=planned(captions.pretrained),
        bundle=planned(lambda plan, w: (source := borrowed(plan, w.system)) and source.inputs),
        features=planned(captions.features),
    output:
        **CAPTIONS,
    log:
        "results/logs/{dataset}/caption_split/{system}.{split}.log",
    wildcard_constraints:
        dataset=OURS,
    conda:
        ENVIRONMENT
    threads: planned(captions.threads)
    resources:
        **needs(mem_gb=8, minutes=60, gpu=captions.has_networks),
    params:
        **job(
            system=lambda plan, w: (
                None if plan.system(w.system).source else captions.files(plan, w)
            ),
            bundle=lambda plan, w: (source := borrowed(plan, w.system)) and source.bundle,
            trusted=lambda plan, w: bool((source := borrowed(plan, w.system)) and source.trusted),
            features=untracked(captions.features),
            decoding=captions.decoding,
            captioners=lambda plan, w: captioners_of(plan, w.system),
        ),
    script:
        "../scripts/caption_split.py"


rule describe_split:
    """An untuned model's row, from the videos, by the way that `vidcap caption` takes."""
    input:
        videos=planned(features.rendered_videos),
        pretrained=planned(lambda plan, w: library.hub_models(plan, w.system)),
    output:
        **CAPTIONS,
    log:
        "results/logs/{dataset}/describe_split/{system}.{split}.log",
    wildcard_constraints:
        dataset=UNTUNED,
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        **needs(mem_gb=8, minutes=240, gpu=library.needs_gpu),
    params:
        **job(
            model=lambda plan, w: library.untuned_model(plan, w.system),
            sources=lambda plan, w: by_content(plan.catalog.sources(w.split)),
            summary=lambda plan, w: plan.system(w.system).style == "summary",
            most_bad=untracked(lambda plan, w: plan.dataset.max_bad_videos),
        ),
    script:
        "../scripts/describe_split.py"


rule import_captions:
    """Captions that were made elsewhere. Their content is in the stamp."""
    output:
        **CAPTIONS,
    log:
        "results/logs/{dataset}/import_captions/{system}.{split}.log",
    wildcard_constraints:
        dataset=OUTSIDE,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(captions=lambda plan, w: digested(captions.predictions(plan, w))),
    script:
        "../scripts/import_captions.py"


rule write_challenge_captions:
    input:
        captions="results/{dataset}/captions/{system}/{split}.json",
    output:
        challenge="results/{dataset}/captions/{system}/{split}.challenge.json",
    log:
        "results/logs/{dataset}/write_challenge_captions/{system}.{split}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(),
    script:
        "../scripts/write_challenge_captions.py"


rule calibrate_confidence:
    input:
        **SYSTEM,
        pretrained=planned(lambda plan, w: [captions.bundled_models(plan, w), plan.nli_model()]),
        features=planned(captions.calibration_features),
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
        **job(
            system=captions.files,
            features=untracked(captions.calibration_features),
            captioners=lambda plan, w: captioners_of(plan, w.system),
            grounding=captions.grounding,
            entailment=lambda plan, w: systems.nli_settings(plan, "beta"),
        ),
    script:
        "../scripts/calibrate_confidence.py"


rule write_bundle:
    input:
        **SYSTEM,
        pretrained=planned(captions.bundled_models),
        calibration=planned(captions.calibration),
        # Scored alone, so that a bundle waits for no other system.
        scores=planned(lambda plan, w: scores.score_files(plan, f"{w.system}/")),
    output:
        bundle=directory("results/{dataset}/bundles/{system}"),
    log:
        "results/logs/{dataset}/write_bundle/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(
            system=captions.files,
            features=lambda plan, w: systems.feature_sets(plan, w.system),
            pins=untracked(captions.precision_pins),
            grounding=captions.grounding,
            val_teacher=corpus.val_teacher,
        ),
    script:
        "../scripts/write_bundle.py"
