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


rule write_corpus:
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
