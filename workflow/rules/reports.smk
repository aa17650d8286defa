rule write_report:
    input:
        scores=planned(lambda plan, w: scores.score_files(plan)),
        data="results/{dataset}/data_report.json",
        histories=planned(reports.histories),
        clips=planned(lambda plan, w: plan.clips_file(reports.shown_split(plan))),
        captions=planned(reports.shown_captions),
        details=planned(reports.shown_captions, ".details"),
        entities=planned(
            lambda plan, w: [
                plan.entity_scores_file(seed, reports.shown_split(plan))
                for seed in systems.tagger_seeds(plan)[:1]
            ]
        ),
    output:
        page=report("results/reports/{dataset}.html", category="Reports"),
    log:
        "results/logs/{dataset}/write_report.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_gb=4, minutes=30),
    params:
        **job(
            split=lambda plan, w: reports.shown_split(plan),
            rows=lambda plan, w: plan.rows_of(reports.shown_split(plan)),
            outside=lambda plan, w: reports.without_bundles(plan) or None,
            histories=untracked(reports.histories),
            sources=reports.shown_videos,
        ),
    script:
        "../scripts/write_report.py"


rule write_comparison:
    """A page on which people compare two systems blind, and the key to its order."""
    input:
        a=planned(lambda plan, w: plan.captions_file(w.a, reports.shown_split(plan))),
        b=planned(lambda plan, w: plan.captions_file(w.b, reports.shown_split(plan))),
    output:
        page="results/{dataset}/human/{a}.vs.{b}/page.html",
        key="results/{dataset}/human/{a}.vs.{b}/key.json",
    log:
        "results/logs/{dataset}/write_comparison/{a}.vs.{b}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_gb=4, minutes=30),
    params:
        **job(
            settings=lambda plan, w: plan.dataset.human_evaluation,
            sources=reports.rated_videos,
        ),
    script:
        "../scripts/write_comparison.py"


rule tally_answers:
    """The key is no input: a changed system must not remake the key that raters have used."""
    input:
        answers=planned(reports.answers),
    output:
        tally="results/{dataset}/human/{a}.vs.{b}/tally.tsv",
    log:
        "results/logs/{dataset}/tally_answers/{a}.vs.{b}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job(),
    script:
        "../scripts/tally_answers.py"
