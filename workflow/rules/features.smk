# Videos go through these jobs in a fixed number of shards. Frames and features lie in the cache,
# by content, so a shard that reruns works only on the videos that are new. Its output is an index.
# No index is temp(): remaking it for a second backbone would rerun all that follows the first.

EXTRACTED, IMPORTED = jobs.either("features", features.imported_sets)


rule decode_videos:
    input:
        videos=planned(features.rendered_videos),
    output:
        index="results/{dataset}/frames/{fps}fps/{shard}.json",
    log:
        "results/logs/{dataset}/decode_videos/{fps}fps.{shard}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_gb=2, minutes=60),
    params:
        **job("decode_videos", features.decoding),
    script:
        "../scripts/decode_videos.py"


rule extract_features:
    input:
        frames=planned(features.frames),
        videos=planned(features.streamed_videos),
        pretrained=planned(lambda plan, w: features.backbone_model(plan, w.features)),
    output:
        index="results/{dataset}/features/{features}/shards/{shard}.json",
    log:
        "results/logs/{dataset}/extract_features/{features}.{shard}.log",
    priority: 1  # Before more decoding, so that frames which aren't kept go soon.
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=6, minutes=60, gpu=True),
    params:
        **job("extract_features", features.extraction),
    script:
        "../scripts/extract_features.py"


rule collect_features:
    """Gather a split's features from the cache."""
    input:
        indexes=planned(lambda plan, w: features.shard_indexes(plan, w.features, w.split)),
    output:
        features="results/{dataset}/features/{features}/{split}.h5",
    log:
        "results/logs/{dataset}/collect_features/{features}.{split}.log",
    wildcard_constraints:
        dataset=EXTRACTED,
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_gb=2, minutes=30),
    params:
        **job("gather_features", features.gathering),
    script:
        "../scripts/gather_features.py"


rule import_features:
    """Check and copy the features that the user has. Their content is in the stamp."""
    output:
        features="results/{dataset}/features/{features}/{split}.h5",
    log:
        "results/logs/{dataset}/collect_features/{features}.{split}.log",
    wildcard_constraints:
        dataset=IMPORTED,
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_gb=2, minutes=30),
    params:
        **job("import_features", features.importing),
    script:
        "../scripts/import_features.py"
