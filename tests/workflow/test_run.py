"""What `vidcap run` shows, what `vidcap check` expects it to cost, and `vidcap settings`."""

import io
import re
import sys

import pytest
from rich.console import Console

from tests.workflow.project import ROOT, TABLE
from tests.workflow.small import add_plugins
from vidcap.cli import view as views
from vidcap.project.adapter import PendingJob
from vidcap.project.cost import _UNTRIED, Cost, Estimator

FRAMES = "results/mine/frames/3fps/val-0.json"


def test_piped_it_prints_a_line_a_job_and_then_the_results(project):
    (project / "results/mine/copies.json").unlink()
    output = project.vidcap("run", "results/mine/copies.json", TABLE, "--forcerun", "write_table")
    assert re.match(r"\[1/\d\] find_copies mine \(\d+ (s|min)\).*\n\nsystem +split", output)
    assert "No winner can be named. With 20 training clips" in output
    assert project.read_json("results/mine/captions/xe/test.json")[0]["caption"] in output
    assert output.endswith(f"\nUp to date:\n  results/mine/copies.json\n  {TABLE}\n")


def test_warnings_and_failures_show_with_their_causes(fresh):
    (fresh / "data/videos/clip0002.mp4").write_bytes(b"")
    add_plugins(fresh)
    narrow = ["--config", "features.colours.width=7", "-C", "datasets.mine.shards=1", "device=cpu"]
    output = fresh.vidcap("run", *narrow, "results/mine/features/colours/val.h5", fails=True)
    assert [line for line in output.splitlines() if not line.startswith("[1/3]")] == [
        "Warning: data/videos/clip0002.mp4: the file is empty. Replace the file, or leave it out. "
        "(decode_videos mine 3 val-0)",
        "Failed: extract_features mine colours val-0",
        '  Error: The backbone "own:Colours" gives features 3 wide, and `width` is 7. Change '
        "`width` or the backbone.",
        "  Its log is results/logs/mine/extract_features/colours.val-0.log",
        "The run has stopped. The same command goes on from what has finished.",
    ]
    assert not list(fresh.folder.glob("results/logs/**/*.progress"))


def test_verbose_is_snakemakes_own_output(fresh):
    output = fresh.vidcap("run", "--verbose", FRAMES)
    assert "rule decode_videos:" in output and "[decode_videos mine 3 val-0] Decoded 4" in output
    assert "Unlock" in fresh.vidcap("run", "--unlock", FRAMES)


def test_too_little_data_is_said_before_training(project):
    weights = "results/mine/models/entity_gru/seed1/weights.safetensors"
    (project / weights).unlink()
    first, second, third, *_ = project.vidcap("run", weights).splitlines()
    assert first.startswith("Warning: mine has 20 training clips") and "4 test clips" in second
    assert third.startswith("[1/1] train_captioner mine entity_gru seed 1")


@pytest.mark.parametrize(
    ("cost", "left"), [(Cost(600), "4[6-9]"), (Cost(3, untimed="no trial"), "5[01]")]
)
def test_the_live_view(tmp_path, cost, left):
    screen = io.StringIO()
    view = views.View(Console(file=screen, force_terminal=True, width=80, color_system=None))
    now = views.time.time()
    jobs = {
        n: PendingJob("train", "training", {"model": "[bold]", "seed": str(n)}, [], 1, [])
        for n in range(4)
    }
    view.begin(None, jobs, None)
    view._cores, view._costs = 1, dict.fromkeys(jobs, cost)
    (tmp_path / "1.progress").write_text(" 50%|#####     | epoch 3.0 of 6, loss 2.5 " + "x" * 90)
    for id, minutes in ((0, 20), (1, 10)):  # Twice as slow as the estimate.
        view.started(id, tmp_path / f"{id}.log")
        view._running[id].began = now - 60 * minutes
    view.finished(0)
    with view._console.capture() as captured:
        view._console.print(view._picture())
    view.end()
    text = captured.get()
    assert re.search(r"training .* 1/4", text)
    assert re.search(r"train \[bold\] seed 1 +10 min +50% epoch 3.0 of 6", text)
    assert "1 of 4 jobs" in text and re.search(f"about {left} min left", text)


def minutes(output, name):
    count, unit = re.search(rf"([\d.]+) (s|min|h|days) +\d+ x {name} ", output).groups()
    return float(count) * {"s": 1 / 60, "min": 1, "h": 60, "days": 1440}[unit]


_SLOW_BACKBONE = """
import time
from vidcap.features.backbone import ImageBackbone

class Slow(ImageBackbone):
    def prepare(self, image):
        return image.float().mean(dim=(1, 2))

    def embed(self, inputs):
        until = time.process_time() + 0.05 * len(inputs)
        while time.process_time() < until:
            pass
        return inputs
"""


def test_the_estimate_follows_a_users_own_network_and_the_settings(fresh):
    (fresh / "slow.py").write_text(_SLOW_BACKBONE)
    fresh.configure(
        features={"slow": {"backbone": "slow:Slow", "frames": 2}},
        systems={"xe": {"xe": {"epochs": 20_000, "patience": 20_000}}},
    )
    targets = ["results/mine/features/slow/val.h5", "results/mine/captions/xe/val.json"]
    first = fresh.vidcap("check", *targets)
    trials = map(fresh.read_json, fresh.folder.glob(".snakemake/vidcap/trials/*"))
    assert [trial["clip"] >= 0.1 for trial in trials if trial.get("width") == 3] == [True]
    assert "Timing training xe" in first and "That is about" in first and "days" not in first

    more = ["--config", "datasets.mine.seeds=[1,2,3,4]", "--config", "systems.xe.xe.epochs=80000"]
    second = fresh.vidcap("check", *targets, *more)
    ratio = minutes(second, "train_captioner xe") / minutes(first, "train_captioner xe")
    assert ratio == pytest.approx(16, rel=0.1) and "Timing" not in second


def test_a_model_that_is_not_there_is_named_and_not_guessed_at(fresh):
    fresh.configure(features={"absent": {"backbone": {"name": "timm", "model": "nobody/none"}}})
    output = fresh.vidcap("check", "results/mine/features/absent/val.h5")
    assert re.search(r"> \d+ s +1 x extract_features absent", output) and "is more than" in output
    assert "Not timed: the features absent. Its model is not here." in output


def test_check_gives_a_mistake_without_snakemakes_preamble(fresh):
    output = fresh.vidcap("check", "results/tables/msrvtt.tsv", fails=True)
    assert "Get MSR-VTT" in output and "Snakefile" not in output and "Building" not in output


def test_each_cost_is_that_of_a_rule():
    rules = "".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
    costed = {name for name in vars(Estimator) if not name.startswith("_")} | set(_UNTRIED)
    assert "train_captioner" in costed and costed <= set(re.findall(r"^rule (\w+):", rules, re.M))


def test_settings_say_where_each_value_is_from(fresh):
    (fresh / "more.yaml").write_text("systems: {cider_rl: {rl: {gamma: 0.5}}}")
    more = ["--configfile", "more.yaml", "--config", "systems.xe.xe.learning_rate=1e-3"]
    output = re.sub("  +", "|", fresh.vidcap("settings", "mine", "cider_rl", *more))
    for line in [
        "captioner.hidden|16|vidcap.yaml, systems.xe",
        "captioner.dropout|0.5|default",
        "xe.learning_rate|0.001|--config, systems.xe",
        "xe.batch_videos|4|sized for 20 training clips",
        "rl.gamma|0.5|more.yaml",
        "rl.epochs|1|vidcap.yaml",
        'features|["tiny"]|vidcap.yaml, datasets.mine',
        'precision|"float32"|default',
    ]:
        assert f"|{line}\n" in output
    overruled = fresh.vidcap("settings", "msrvtt800", "xe")
    assert overruled.startswith("Without the data")
    assert "datasets.msrvtt800.overrides.systems.xe; this overrules vidcap.yaml" in overruled
    assert re.search(r"shards +2 +vidcap.yaml", fresh.vidcap("settings", "mine"))
    assert "cider_rl" in fresh.vidcap("settings", "mine", "cidr_rl", fails=True)
    assert "write KEY=VALUE" in fresh.vidcap("settings", "mine", "--config", "a..b=1", fails=True)


def test_snakemake_itself_works_in_a_new_project(fresh, tmp_path):
    project = fresh.at(tmp_path / "new")
    project.vidcap("init", ".")
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "8", "--dry-run"]
    (project / "vidcap.yaml").write_text("")
    assert "write_report" in project.run(snakemake)
    assert "train_captioner" in project.run([*snakemake, "results/tables/demo.tsv"])
    on_slurm = [*snakemake, "--profile", "profiles/slurm", "results/tables/msrvtt.tsv"]
    assert "Get MSR-VTT" in project.run(on_slurm, fails=True)
