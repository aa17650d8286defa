"""A project that release 0.1.0 has built, under today's code."""

import re
import shutil
from dataclasses import replace

import pytest

from tests.workflow import released as old
from tests.workflow.project import counted, edit, install_wheel, jobs_in
from tests.workflow.small import CONFIG

CORRECTED = {"decode_videos hd 3 train-0"}  # Its one HD video had the wrong colours.


@pytest.fixture
def upgraded(released, unbuilt, tmp_path):
    return replace(released.copy(tmp_path / "project"), source=unbuilt.source)


def trainings(jobs):
    return {job.split()[1] for job in jobs if job.startswith("train_captioner")}


@pytest.mark.parametrize("with_snakemakes_files", [True, False])
def test_after_git_pull_only_what_was_wrong_reruns(upgraded, with_snakemakes_files):
    if not with_snakemakes_files:
        shutil.rmtree(upgraded / ".snakemake")
    assert upgraded.pending(*old.TARGETS) == CORRECTED


def test_so_it_is_from_a_wheel_and_check_names_the_correction(upgraded, tmp_path):
    upgraded = replace(upgraded, source=install_wheel(upgraded.source, tmp_path))
    output = upgraded.vidcap("check", *old.TARGETS)
    assert re.search(r"1 jobs would run:\n.* 1 x decode_videos +corrected \(untagged-hd\)", output)


def test_a_correction_redoes_only_the_videos_that_it_touches_and_only_once(upgraded):
    output = upgraded.snakemake(*old.TARGETS)
    assert jobs_in(output) == CORRECTED
    assert "Decoded 1 videos; 1 were already" in output
    assert upgraded.pending(*old.TARGETS) == set()

    for record in map(upgraded.read_json, upgraded.folder.glob("results/provenance/train_*/*")):
        for part in ("code", "settings"):  # They are the key under which a checkpoint resumes.
            assert record["kept"][-1][part] == record["stamp"][part]

    upgraded.configure(systems={"cident_rl": {"rl": {"gamma": 0.9}}})
    assert trainings(upgraded.pending(*old.TARGETS)) == {"cident_rl"}


@pytest.mark.parametrize("file", ["shipped.json", "0.1.0.json"])
def test_without_the_mechanism_all_would_rerun(upgraded, tmp_path, file):
    upgraded = upgraded.with_own_source(tmp_path / "source")
    (upgraded.source / "workflow/releases" / file).write_text("{}")
    rules = {job.split()[0] for job in upgraded.pending(*old.TARGETS)}
    assert {"extract_features", "train_captioner", "train_tagger", "sample_captions"} <= rules


def test_deleted_features_do_not_make_an_upgrade_train_again(upgraded):
    for file in upgraded.folder.glob("results/mine/features/*/*.h5"):
        file.unlink()
    assert upgraded.pending(old.TABLE, old.DATA_REPORT, *old.BUNDLES) == set()


def test_the_data_report_is_corrected_and_nothing_else_follows(upgraded):
    output = upgraded.vidcap("check", old.DATA_REPORT)
    assert re.findall(r"1 x (\w+)", output) == ["find_copies", "report_data"]
    assert "corrected (shared-videos)" in output


def test_a_researchers_own_edits_still_rerun(upgraded, tmp_path):
    upgraded = upgraded.with_own_source(tmp_path / "source")
    edit(upgraded.source / "src/vidcap/models/entity_gru.py", "\nclass ", "\nNEW = 1\nclass ")
    edit(upgraded / "mean_gru.py", ".tanh()", ".relu()")
    edit(upgraded / "lab/scale.py", "255", "256")
    jobs = upgraded.pending(*old.TARGETS)
    assert trainings(jobs) == {"entity_gru", "mean_gru"}
    assert {job for job in jobs if job.startswith("extract")} == {
        "extract_features demo colours val-0"
    }


def test_its_bundles_give_the_same_captions(upgraded):
    assert old.captions_of_bundles(upgraded) == (upgraded / "captions.txt").read_text()


def test_its_models_give_the_same_captions(upgraded):
    files = [f"results/mine/captions/{row}/val.json" for row in ("cident_rl", "agreed", "mean_gru")]
    before = list(map(upgraded.read_json, files))
    upgraded.snakemake(*files, "--force")
    assert list(map(upgraded.read_json, files)) == before


def test_its_models_serve_from_and_init_from_and_its_caches_are_hit(upgraded):
    upgraded.configure(
        systems={
            "borrowed": {"from": old.BUNDLES[0]},
            "fine_tuned": {"init_from": "mine/xe", "xe": {"epochs": 1}},
        },
        datasets={"other": CONFIG["datasets"]["mine"] | {"shards": 1}},
    )
    borrowed = "results/other/captions/borrowed/val.json"
    output = upgraded.snakemake(borrowed, "results/other/captions/fine_tuned/val.json")
    assert "Extracted 0 videos; 24 were already" in output
    assert (counted("Decoded", output), counted("Extracted", output)) == (0, 0)
    assert all(job.split()[1] == "other" for job in jobs_in(output))
    theirs = upgraded.read_json("results/mine/captions/cident_rl/val.json")
    assert upgraded.read_json(borrowed) == theirs


def test_its_rule_names_still_reach_their_jobs(released, upgraded):
    def rules(project):
        files = project.source.glob("workflow/rules/*.smk")
        return {name for f in files for name in re.findall(r"^rule (\w+)", f.read_text(), re.M)}

    assert rules(released) <= rules(upgraded)
    options = ["--forcerun", "train_captioner", "--set-resources", "train_captioner:mem_mb=123"]
    output = upgraded.snakemake(old.TABLE, "--dry-run", *options)
    assert trainings(jobs_in(output)) == {"xe", "cident_rl", "entity_gru", "mean_gru"}
    assert output.count("mem_mb=123,") == 4
    forced = upgraded.pending(old.TABLE, "--forcerun", "collect_features")
    assert {"collect_features tiny val", "import_features arrays val"} <= forced


# A line for each command's flag, config key, and parameter of what the release's docs name.
_SURFACE = """
import importlib, inspect, sys
import pydantic, typer
from vidcap.cli.main import app

for name, command in typer.main.get_command(app).commands.items():
    for parameter in command.params:
        print(*(f"vidcap {name} {option}" for option in parameter.opts), sep="\\n")

def keys(kind):
    for each in kind.__subclasses__():
        for name, field in each.model_fields.items():
            if each.__module__.startswith("vidcap.config"):
                print("key", each.__name__, field.alias or name)
        keys(each)

importlib.import_module("vidcap.config.schema")
keys(pydantic.BaseModel)

for path in sys.argv[1:]:
    module, _, names = path.partition(":")
    found = importlib.import_module(module)
    for name in names.split("."):
        found = getattr(found, name)
    print(path)
    function = found.__init__ if inspect.isclass(found) else found
    if inspect.isfunction(function):
        for number, each in enumerate(inspect.signature(function).parameters.values()):
            print(path, each.name, "" if each.kind == each.KEYWORD_ONLY else number)
"""
_NAMED_IN_PROSE = [
    *("vidcap:load", "vidcap:snakefile", "vidcap.errors:VidcapError", "vidcap.loop.masked:pad"),
    *("vidcap.features.file:FeatureFile.read", "vidcap.entities.tagger:load_tagger"),
    *("vidcap.features.backbone:WindowBackbone", "vidcap.config.features:BackboneSettings"),
    *("vidcap.config.annotations:FormatSettings", "vidcap.metrics.coco:Scorer.score"),
    *(f"vidcap.bundle.captioner:VideoCaptioner.{m}" for m in ("caption", "describe", "timeline")),
]


def test_the_commands_flags_keys_and_python_names_of_its_docs_are_all_there(released, upgraded):
    docs = "\n".join(path.read_text() for path in released.source.glob("docs/**/*.[mp][dy]"))
    imports = re.findall(r"^from (vidcap\S+) import (.+)", docs, re.M)
    names = [f"{module}:{name}" for module, names in imports for name in names.split(", ")]
    then, now = (
        set(project.python(_SURFACE, *names, *_NAMED_IN_PROSE).splitlines())
        for project in (released, upgraded)
    )
    assert {"vidcap caption --trust-code", "key RlSettings gamma"} <= then
    assert then - now == set()


def test_a_reward_and_a_format_written_from_its_docs_work(released, upgraded):
    shutil.copy(released.source / "docs/examples/word_overlap.py", upgraded.folder)
    page = (released.source / "docs/annotations.md").read_text()
    (upgraded / "my_formats.py").write_text(re.findall(r"```python\n(.*?)```", page, re.S)[-1])
    (upgraded / "arrows.txt").write_text("".join(f"clip{n:04}->shape {n}\n" for n in range(28)))
    arrows = {"annotations": "arrows.txt", "videos": "data/videos", "format": "my_formats:Arrows"}
    rl = {"reward": "word_overlap:WordOverlap", "epochs": 1}
    upgraded.configure(
        systems={"own": {"extends": "mean_gru", "rl": rl}}, datasets={"arrows": arrows}
    )
    corpus = "results/arrows/corpus/train.json"
    jobs = jobs_in(upgraded.snakemake(corpus, "results/mine/captions/own/val.json"))
    assert trainings(jobs) == {"own"}
    assert upgraded.read_json(corpus)["clips"][0]["captions"][0].startswith("shape")
