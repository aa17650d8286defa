# Videos go through these jobs in a fixed number of shards. Frames and features lie in the cache,
# by content, so a shard that reruns works only on the videos that are new. Its output is an index.
# No index is temp(): remaking it for a second backbone would rerun all that follows the first.

EXTRACTED, IMPORTED = jobs.either("features", "features", "path")


rule decode_videos:
    input:
        videos=planned(features.rendered_videos),
    output:
        index="results/{dataset}/frames/{fps}fps/{shard}.json",
    log:
        "results/logs/{dataset}/decode_videos/{fps}fps.{shard}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_gb=2, minutes=60),
    params:
        **job(
            fps=lambda plan, w: float(w.fps),
            sources=lambda plan, w: by_content(plan.catalog.shard(w.shard)),
            passing=untracked(features.passing_frames),
        ),
    script:
        "../scripts/decode_videos.py"


rule extract_features:
    input:
        decoded=planned(features.frames),
        videos=planned(
            lambda plan, w: [] if features.frames(plan, w) else features.rendered_videos(plan, w)
        ),
        pretrained=planned(lambda plan, w: plan.backbones([w.features])),
    output:
        index="results/{dataset}/features/{features}/shards/{shard}.json",
    log:
        "results/logs/{dataset}/extract_features/{features}.{shard}.log",
    priority: 1  # Before more decoding, so that frames which aren't kept go soon.
    conda:
        ENVIRONMENT
    # A GPU gets a decoder for each thread, and would wait for fewer.
    threads: planned(lambda plan, w: 8 if jobs.has_gpus else network_threads(plan, w))
    resources:
        **needs(mem_gb=6, minutes=60, gpu=True),
    params:
        **job(
            features=lambda plan, w: plan.feature_set(w.features),
            sources=lambda plan, w: by_content(plan.catalog.shard(w.shard)),
            folder=untracked(lambda plan, w: features.store(plan, w.features, w.shard)),
            pin=untracked(lambda plan, w: features.precision_pin(plan, w.features)),
            passing=untracked(features.passing_frames),
        ),
    script:
        "../scripts/extract_features.py"


rule collect_features:
    """Gather a split's features from the cache."""
    input:
        indexes=planned(lambda plan, w: features.shard_indexes(plan, w.features, w.split)),
    output:
        collected="results/{dataset}/features/{features}/{split}.h5",
    log:
        "results/logs/{dataset}/collect_features/{features}.{split}.log",
    wildcard_constraints:
        dataset=EXTRACTED,
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_gb=2, minutes=30),
    params:
        **job(
            ids=lambda plan, w: digested([source.id for source in plan.catalog.sources(w.split)]),
            most_bad=untracked(lambda plan, w: plan.whole.catalog.most_bad),
        ),
    script:
        "../scripts/gather_features.py"


rule import_features:
    """Check and copy the features that the user has. Their content is in the stamp."""
    output:
        collected="results/{dataset}/features/{features}/{split}.h5",
    log:
        "results/logs/{dataset}/collect_features/{features}.{split}.log",
    wildcard_constraints:
        dataset=IMPORTED,
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_gb=2, minutes=30),
    params:
        **job(
            features=features.import_settings,
            clips=features.imported_clips,
            arrays=lambda plan, w: digested(
                [*features.arrays(plan, w.features, w.split).values()]
            ),
        ),
    script:
        "../scripts/import_features.py"
