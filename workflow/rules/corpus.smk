# Annotations and videos are no inputs of these rules. Their content is in the jobs' stamps, a split
# at a time, so a changed test caption reruns no training, and copied data reruns nothing.


rule render_videos:
    output:
        captions="resources/{dataset}/synthetic/captions.csv",
        videos=directory("resources/{dataset}/synthetic/videos"),
    log:
        "results/logs/{dataset}/render_videos.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(clips=lambda plan, w: plan.dataset.synthetic),
    script:
        "../scripts/render_videos.py"


rule teach_split:
    """The teacher's captions of the clips that have none."""
    input:
        videos=planned(features.rendered_videos),
        pretrained=planned(lambda plan, w: library.hub_models(plan, w.system)),
    output:
        captions="results/{dataset}/taught/{system}/{split}.json",
    log:
        "results/logs/{dataset}/teach_split/{system}.{split}.log",
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        **needs(mem_gb=8, minutes=240, gpu=library.needs_gpu),
    params:
        **job(
            model=lambda plan, w: library.untuned_model(plan, w.system),
            sources=corpus.taught_sources,
            most_bad=untracked(lambda plan, w: plan.dataset.max_bad_videos),
        ),
    script:
        "../scripts/teach_split.py"


rule write_corpus:
    input:
        taught=planned(corpus.taught_captions),
    output:
        corpus="results/{dataset}/corpus/{split}.json",
    log:
        "results/logs/{dataset}/write_corpus/{split}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(
            clips=corpus.clips,
            warnings=untracked(corpus.warnings),
        ),
    script:
        "../scripts/write_corpus.py"


rule build_vocabulary:
    input:
        clips="results/{dataset}/corpus/train.json",
    output:
        vocabulary="results/{dataset}/vocabularies/{text}.json",
    log:
        "results/logs/{dataset}/build_vocabulary/{text}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(text=lambda plan, w: plan.text(w.text)),
    script:
        "../scripts/build_vocabulary.py"
