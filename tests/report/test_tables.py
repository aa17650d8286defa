import json
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from tests.report.examples import AWKWARD, caption_file, clip_file, score_file, scores, system
from vidcap.errors import VidcapError
from vidcap.files.formats import read_tsv
from vidcap.metrics.captions import write_challenge_json
from vidcap.metrics.scores import Scores
from vidcap.report.escape import latex
from vidcap.report.preview import format_captions, format_table
from vidcap.report.significance import write_significance
from vidcap.report.sweep import sweep_figure, write_sweep_plot, write_sweep_table
from vidcap.report.tables import write_seed_table, write_table
from vidcap.report.typeset import write_latex, write_markdown


@pytest.fixture
def splits(tmp_path):
    seeds = [scores([value] * 2) for value in (0.1, 0.2, 0.6)]
    systems = {"xe": system(scores([0.2, 0.5]), *seeds), "constant": system(scores([0.1, 0.1]))}
    return {
        "val": score_file(tmp_path / "val.json", systems),
        "test": score_file(tmp_path / "test.json", {"xe": system(Scores())}),
    }


def markdown_rows(path):
    """The table as a reader of the rendered page sees it."""
    rows = []
    for token in MarkdownIt().enable("table").parse(path.read_text()):
        if token.type == "table_close":
            return rows
        if token.type == "tr_open":
            rows.append([])
        if token.type == "inline":
            rows[-1].append("".join(c.content for c in token.children if c.type == "text"))
    raise AssertionError("no table")


def test_table_has_its_columns_and_leaves_out_unscored_splits(splits, tmp_path, caplog):
    write_table(splits, tmp_path / "table.tsv")
    assert (tmp_path / "table.tsv").read_text().splitlines() == [
        "system\tsplit\tmodels\tvideos\tBLEU-4\tMETEOR\tROUGE-L\tCIDEr-D\tCIDEnt",
        "xe\tval\t3\t2\tNA\tNA\t17.50\t35.00\tNA",
        "constant\tval\t0\t2\tNA\tNA\t5.00\t10.00\tNA",
    ]
    assert not caplog.records


def test_incomplete_split_is_flagged(tmp_path, caplog):
    files = {"test": score_file(tmp_path / "s.json", {"xe": system(scores([1, 2]))}, expected=5)}
    write_table(files, tmp_path / "table.tsv")
    write_markdown(files, "own", tmp_path / "table.md")
    assert "2 of its 5" in caplog.text
    assert "2 of its 5" in (tmp_path / "table.md").read_text()


def test_seed_table_gives_the_sample_deviation(splits, tmp_path):
    one = score_file(tmp_path / "one.json", {"xe": system(scores([0.5]), scores([0.5]))})
    write_seed_table(splits | {"test": one}, tmp_path / "seeds.tsv")
    assert [(row["seed"], row["CIDEr-D"]) for row in read_tsv(tmp_path / "seeds.tsv")] == [
        *[("seed1", "10.00"), ("seed2", "20.00"), ("seed3", "60.00")],
        *[("mean", "30.00"), ("sd", "26.46")],
        *[("seed1", "50.00"), ("mean", "50.00"), ("sd", "NA")],
    ]


def test_significance_finds_a_paired_gain_inside_overlapping_intervals(tmp_path):
    rng = np.random.default_rng(0)
    base = rng.random(100)
    gain = base + 0.02 + rng.normal(0, 0.01, 100)
    systems = {"a": system(scores(base)), "b": system(scores(gain)), "c": system(scores(base))}
    write_significance({"test": score_file(tmp_path / "s.json", systems)}, tmp_path / "out.tsv")
    rows = {(r["metric"], r["system"], r["versus"]): r for r in read_tsv(tmp_path / "out.tsv")}
    assert len(rows) == 2 * (3 + 3)
    a, b, gap, same = (rows["CIDEr-D", *k] for k in [("a", "NA"), ("b", "NA"), "ba", "ca"])
    assert float(a["low"]) < float(b["low"]) < float(a["value"]) < float(a["high"])
    assert float(gap["value"]) == pytest.approx(2, abs=0.3)
    assert float(gap["p"]) < 0.001
    assert (a["p"], same["value"], same["p"]) == ("NA", "0.00", "1.0000")


def test_one_video_has_no_interval(tmp_path):
    file = score_file(tmp_path / "s.json", {"a": system(scores([1])), "b": system(scores([0]))})
    write_significance({"test": file}, tmp_path / "out.tsv")
    assert {(row["low"], row["p"]) for row in read_tsv(tmp_path / "out.tsv")} == {("NA", "NA")}


def test_published_rows_are_marked_and_blank_where_not_given(splits, tmp_path):
    write_markdown({"test": splits["val"]}, "msrvtt", tmp_path / "t.md")
    assert markdown_rows(tmp_path / "t.md")[-2:] == [
        ["CIDEr-RL (published)", "test", "", "", "", "", "", "51.0", ""],
        ["CIDEnt-RL (published)", "test", "", "", "40.5", "28.4", "61.4", "51.7", ""],
    ]
    assert "**35.00**" in (tmp_path / "t.md").read_text()
    write_latex({"val": splits["val"]}, "vatex", tmp_path / "t.tex")
    text = (tmp_path / "t.tex").read_text()
    assert r"Entity GRU (published) & val &  &  & 29.8 & 22.5 &  & 53.4 &  \\" in text
    assert "& test &" not in text
    write_markdown(splits, "msrvtt800", tmp_path / "t.md")
    assert "ublished" not in (tmp_path / "t.md").read_text()


def test_awkward_names_stay_text(tmp_path):
    names = [*AWKWARD, "_a_ *b* `c` [d](e) \\| &amp; ~~f~~", "cider_rl"]
    files = {"val": score_file(tmp_path / "s.json", {name: system(scores([1])) for name in names})}
    write_table(files, tmp_path / "t.tsv")
    write_markdown(files, "<b>", tmp_path / "t.md")
    write_latex(files, "a_b", tmp_path / "t.tex")
    assert [row["system"] for row in read_tsv(tmp_path / "t.tsv")] == names
    assert [row[0] for row in markdown_rows(tmp_path / "t.md")[1:]] == names
    assert "<b>" not in (tmp_path / "t.md").read_text()
    for escaped in (r"50\% \& \$5\_a & val", r"a\textbar{}b", r"\textless{}script", r"on a\_b"):
        assert escaped in (tmp_path / "t.tex").read_text()
    assert latex("[\\x]--\n~") == r"{[}\textbackslash{}x{]}-{}- \textasciitilde{}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_table_compiles_and_fits_the_page(tmp_path, packages):
    names = ["xe", "cident_rl", "50% & $5_a", "[a] \\b ~^#{}|<>"]
    rows = {name: system(scores([0.1 * n, 0.5])) for n, name in enumerate(names)}
    files = {split: score_file(tmp_path / f"{split}.json", rows) for split in ("val", "test")}
    write_latex(files, "vatex", tmp_path / "table.tex")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}"
        r"\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert not done.returncode, done.stdout
    assert ("Overfull" not in done.stdout) == ("graphicx" in packages)


@pytest.fixture
def sweep(tmp_path):
    grid = [(gamma, reward) for gamma in (0.999, 0.9, 0.99) for reward in ("cider", "$5_a^$")]
    points = {f"v{n}": {"rl.gamma": g, "rl.reward": r} for n, (g, r) in enumerate(grid)}
    systems = {f"v{n}": system(scores([n, n]), scores([n, 0])) for n in range(len(grid) + 1)}
    return score_file(tmp_path / "val.json", systems), points


def test_sweep_table_has_the_swept_values_as_columns(sweep, tmp_path):
    write_sweep_table(*sweep, tmp_path / "sweep.tsv")
    rows = read_tsv(tmp_path / "sweep.tsv")
    assert len(rows) == 6
    assert list(rows[3].items())[:3] == [
        ("system", "v3"),
        ("rl.gamma", "0.9"),
        ("rl.reward", "$5_a^$"),
    ]
    assert rows[3]["CIDEr-D"] == "300.00"
    with pytest.raises(VidcapError, match='no scores for "other"'):
        write_sweep_table(sweep[0], {"other": {"rl.gamma": 1}}, tmp_path / "sweep.tsv")


def test_sweep_plot_orders_values_and_draws_a_line_for_each_of_the_rest(sweep, tmp_path):
    panel = sweep_figure(*sweep).axes[1]
    assert panel.get_title() == "CIDEr-D"
    assert [label.get_text() for label in panel.get_xticklabels()] == ["0.9", "0.99", "0.999"]
    assert [list(line.get_ydata()) for line in panel.lines] == [[200, 400, 0], [300, 500, 100]]
    write_sweep_plot(*sweep, tmp_path / "sweep.png")
    with Image.open(tmp_path / "sweep.png") as image:
        assert image.format == "PNG"


def test_preview(splits, tmp_path):
    write_table(splits, tmp_path / "t.tsv")
    assert format_table(tmp_path / "t.tsv").splitlines()[:2] == [
        "system    split  models  videos  BLEU-4  METEOR  ROUGE-L  CIDEr-D  CIDEnt",
        "xe        val         3       2      NA      NA    17.50    35.00      NA",
    ]
    clips = clip_file(tmp_path / "c.json", {"a": ["one\ntwo", "x"], "b": [], "unread": ["y"]})
    captions = {"xe": caption_file(tmp_path / "xe.json", {"a": "a cat", "b": "a dog"})}
    assert format_captions(clips, captions).splitlines() == [
        *["a", "  reference  one two", "  xe         a cat", ""],
        *["b", "  xe         a dog"],
    ]


def test_challenge_file_is_verbatim(tmp_path):
    captions = {text: text for text in AWKWARD}
    write_challenge_json(caption_file(tmp_path / "c.json", captions), tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == captions
