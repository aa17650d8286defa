from vidcap.report.tally import ANSWERS, Key


def test_a_comparison_is_made_and_its_answers_are_tallied(project):
    folder = "mine/human/xe.vs.cider_rl"
    project.snakemake(f"results/{folder}/page.html")
    assert "cider_rl" not in (project / f"results/{folder}/page.html").read_text()
    tally = f"results/{folder}/tally.tsv"
    assert "holds no answers" in project.snakemake(tally, fails=True)

    key = Key.load(project / f"results/{folder}/key.json")
    for_xe = ["first" if item.a_first else "second" for item in key.items]
    answers = [{"relevance": side, "coherence": "tie"} for side in for_xe]
    sheet = {"comparison": key.comparison, "sheet": "1", "rater": "1", "answers": answers}
    ANSWERS.write(project / f"resources/{folder}/1.json", sheet)
    project.configure_dataset(human_evaluation={"videos": 3})  # While the raters were at work.
    project.snakemake(f"results/{folder}/page.html")
    assert len(Key.load(project / f"results/{folder}/key.json").items) == 3
    project.vidcap("clean")
    assert "to an earlier page" in project.snakemake(tally)
    rows = {row["criterion"]: row for row in project.read_tsv(tally) if row["rater"] == "all"}
    assert (rows["relevance"]["a_wins"], rows["coherence"]["ties"]) == ("4", "4")
