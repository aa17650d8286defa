# Every video of a dataset, captioned as `vidcap caption` would. Records lie in the cache, by
# content, so a shard that reruns works only on the videos that are new or changed.


rule caption_library:
    input:
        videos=planned(features.rendered_videos),
        bundle=planned(library.bundle),
        pretrained=planned(library.downloads),
    output:
        index="results/{dataset}/library/{system}/shards/{shard}.json",
    log:
        "results/logs/{dataset}/caption_library/{system}.{shard}.log",
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        **needs(mem_gb=8, minutes=240, gpu=library.needs_gpu),
    params:
        **job(
            model=lambda plan, w: library.captioner(plan, w).get("model"),
            bundle=lambda plan, w: library.captioner(plan, w).get("bundle"),
            trusted=lambda plan, w: library.captioner(plan, w).get("trusted", False),
            decoding=lambda plan, w: library.captioner(plan, w).get("decoding"),
            request=library.stored_request,
            sources=library.sources,
            known=untracked(library.known),
        ),
    script:
        "../scripts/caption_library.py"


rule write_library:
    input:
        indexes=planned(library.indexes),
    output:
        table="results/{dataset}/library/{system}.parquet",
        page="results/{dataset}/library/{system}.html",
        thumbnails=directory("results/{dataset}/library/{system}.thumbnails"),
    log:
        "results/logs/{dataset}/write_library/{system}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_gb=4, minutes=30),
    params:
        **job(
            paths=library.paths,
            request=library.editing,
            unseen=lambda plan, w: {str(path): why for path, why in plan.catalog.unseen.items()},
        ),
    script:
        "../scripts/write_library.py"
