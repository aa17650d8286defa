# Videos go through these jobs in a fixed number of shards. Frames and features lie in the cache,
# by content, so a shard that reruns works only on the videos that are new. Its output is a receipt.
# No receipt is temp(): remaking it for a second backbone would rerun all that follows the first.


rule decode_videos:
    input:
        videos=planned(features.rendered_videos),
    output:
        receipt="results/{dataset}/frames/{fps}fps/{shard}.json",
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
        unpack(planned(features.extraction_inputs)),
    output:
        receipt="results/{dataset}/features/{features}/shards/{shard}.json",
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
    """Gather a split's features from the cache, or import those that the user has."""
    input:
        receipts=planned(lambda plan, w: features.shard_receipts(plan, w.features, w.split)),
    output:
        features="results/{dataset}/features/{features}/{split}.h5",
    log:
        "results/logs/{dataset}/collect_features/{features}.{split}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_gb=2, minutes=30),
    params:
        **job(features.collecting_script, features.collecting),
    script:
        "../scripts/{params.script}.py"
