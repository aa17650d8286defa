"""Projects that the earlier releases have built, under today's code."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.workflow import released as old
from tests.workflow.project import counted, edit, jobs_in
from tests.workflow.small import CONFIG


@pytest.fixture
def upgraded(released, unbuilt, tmp_path):
    project = replace(released.copy(tmp_path / "project"), source=unbuilt.source)
    old.follow_changelog(project)
    return project


@pytest.fixture
def is_first(released):
    return released.source.name == old.FIRST


@pytest.fixture
def targets(is_first):
    return old.TARGETS if is_first else (*old.TARGETS, old.DATA_REPORT, old.TUNED)


@pytest.fixture
def corrected(is_first):
    """The first release gave its one HD video the wrong colours."""
    return {"decode_videos hd 3 train-0"} if is_first else set()


def trainings(jobs):
    return {job.split()[1] for job in jobs if job.startswith("train_captioner")}


def test_without_snakemakes_files_only_what_was_wrong_reruns(upgraded, targets, corrected):
    shutil.rmtree(upgraded / ".snakemake")
    assert upgraded.pending(*targets, old.TABLE) == corrected | {"write_development_table val"}


def test_so_it_is_from_a_wheel_and_check_gives_the_reason(upgraded, targets, corrected, wheel):
    upgraded = replace(upgraded, source=wheel)
    output = upgraded.vidcap("check", "--no-timing", *targets, old.TABLE)
    assert f"{1 + len(corrected)} jobs would run" in output
    assert re.search(r"1 x write_development_table.* corrected: p-values", output)


def test_a_correction_redoes_only_what_it_touches_and_only_once(upgraded, targets, corrected):
    output = upgraded.snakemake(*targets, old.TABLE)
    assert jobs_in(output) == corrected | {"write_development_table val"}
    assert counted("Decoded", output) == len(corrected)
    assert upgraded.pending(*targets, old.TABLE) == set()

    for record in map(upgraded.read_json, upgraded.folder.glob("results/provenance/train_*/*")):
        for part in ("code", "settings"):  # They are the key under which a checkpoint resumes.
            assert record["kept"][-1][part] == record["stamp"][part]

    upgraded.configure(systems={"cident_rl": {"rl": {"gamma": 0.9}}})
    assert trainings(upgraded.pending(*targets)) == {"cident_rl"}


def test_its_pages_are_remade_but_never_the_key_that_raters_have_used(upgraded, is_first):
    assert "write_report" in upgraded.pending(old.REPORT)
    assert upgraded.pending(old.RATING) == set()
    if not is_first:
        output = upgraded.snakemake(old.LIBRARY)
        assert "write_library cident_rl" in jobs_in(output) and counted("Captioned", output) == 0


def test_deleted_features_do_not_make_an_upgrade_train_again(upgraded):
    for file in upgraded.folder.glob("results/mine/features/*/*.h5"):
        file.unlink()
    pending = upgraded.pending(old.TABLE, old.DATA_REPORT, *old.BUNDLES)
    assert pending == {"write_development_table val"}


def test_the_first_releases_data_report_is_corrected_and_nothing_follows(upgraded, is_first):
    assert upgraded.pending(old.DATA_REPORT) == (
        {"find_copies", "report_data"} if is_first else set()
    )


def test_damage_to_its_weights_is_seen(upgraded):
    weights = upgraded / "results/mine/models/mean_gru/seed1/weights.safetensors"
    times = weights.stat()
    weights.write_bytes(weights.read_bytes()[:-1])
    os.utime(weights, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert trainings(upgraded.pending(old.SCORES)) == {"mean_gru"}


def test_edits_made_along_with_the_upgrade_still_rerun(upgraded, targets, tmp_path):
    upgraded = upgraded.with_own_source(tmp_path / "checkout")
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "The release"]):
        subprocess.run(["git", *command], cwd=upgraded.source, check=True, capture_output=True)
    edit(upgraded.source / "src/vidcap/models/entity_gru.py", "\nclass ", "\nNEW = 1\nclass ")
    edit(upgraded / "mean_gru.py", ".tanh()", ".relu()")
    edit(upgraded / "lab/scale.py", "255", "256")
    jobs = upgraded.pending(*targets)
    assert trainings(jobs) == {"entity_gru", "mean_gru"}
    assert {job for job in jobs if job.startswith("extract")} == {
        "extract_features demo colours val-0"
    }


def test_a_clone_without_the_releases_fails_these_tests(tmp_path):
    with pytest.raises(pytest.fail.Exception, match="unshallow"):
        old.check_out(old.FIRST, tmp_path / "release", clone=tmp_path)


def test_its_bundles_give_the_same_captions(upgraded):
    assert old.captions_of_bundles(upgraded) == (upgraded / "captions.txt").read_text()


def test_its_models_give_the_same_captions(upgraded):
    files = [path.relative_to(upgraded.folder) for path in upgraded.folder.glob(old.CAPTIONS)]
    assert len(files) >= 3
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


def test_a_new_project_finds_its_features_in_the_cache(upgraded, is_first):
    """Without its records, only the folders' names lead there."""
    for folder in (".snakemake", "results/provenance", "results/mine", "results/demo"):
        shutil.rmtree(upgraded / folder)
    upgraded.configure(datasets={"demo": {"features": "colours"}})
    # The first release overlooked a plug-in's __init__.py, so only its records vouch for that one.
    files = ["results/mine/features/tiny/val.h5", *[old.COLOURS] * (not is_first)]
    output = upgraded.snakemake(*files)
    assert output.count("Extracted 0 videos") == len(files)
    assert (counted("Decoded", output), counted("Extracted", output)) == (0, 0)


def test_its_rules_keep_their_names(released, upgraded):
    def rules(project):
        files = project.source.glob("workflow/rules/*.smk")
        return {name for f in files for name in re.findall(r"^rule (\w+)", f.read_text(), re.M)}

    assert {"train_captioner"} < rules(released) <= rules(upgraded)


# A line for each command's flag, config key, and parameter of what the release's docs name.
_SURFACE = """
import importlib, inspect, os, sys
import pydantic, typer, vidcap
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

# The docs give no module for what `vidcap.load` returns.
package = "captioning" if os.path.isdir(f"{vidcap.__path__[0]}/captioning") else "bundle"
sys.modules["loaded"] = importlib.import_module(f"vidcap.{package}.captioner")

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
    *(f"loaded:VideoCaptioner.{m}" for m in ("caption", "describe", "timeline")),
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
    assert then - now <= {"key DatasetSettings edition"}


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
