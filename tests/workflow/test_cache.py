"""The cache of frames and features: shared, discarded, damaged and cleaned."""

import re
import shutil

from tests.workflow.project import counted, jobs_in
from tests.workflow.small import CONFIG, add_plugins
from vidcap.features.file import FeatureFile
from vidcap.files.packs import stored_keys

VAL = "results/mine/features/tiny/val.h5"


def rows(path):
    features = FeatureFile(path)
    return {id: features.read(id).tolist() for id in features.ids}


def stored(cache, kind):
    stores = {pack.parent for pack in (cache / kind).rglob("*.zip")}
    return sum(len(stored_keys(store)) for store in stores)


def test_two_datasets_share_features_whatever_their_names(project):
    shutil.copytree(project / "data/videos", project / "elsewhere")
    project.configure(
        features={"renamed": CONFIG["features"]["tiny"]},
        datasets={
            "other": CONFIG["datasets"]["mine"] | {"videos": "elsewhere", "features": "renamed"}
        },
    )
    output = project.snakemake("results/other/features/renamed/val.h5")
    assert counted("Decoded", output) == 0
    assert "Extracted 0 videos; 4 were already" in output
    assert rows(project / "results/other/features/renamed/val.h5") == rows(project / VAL)


def test_projects_share_a_cache_and_cleaning_spares_the_others_data(project, fresh):
    cache = project / "results/cache"
    fresh.configure(cache=str(cache))
    assert "Extracted 0 videos; 4 were already" in fresh.snakemake(VAL)
    assert not (fresh / "results/cache").exists()

    project.configure_dataset(features="resnet18")  # So this project no longer needs `tiny`.
    listed = project.vidcap("clean", "--dry-run")
    assert "results/cache/features" in listed and "would be freed" in listed
    assert stored(cache, "features") == 28

    (fresh / ".snakemake/locks").mkdir(exist_ok=True)
    (fresh / ".snakemake/locks/0.output.lock").touch()
    assert f"Snakemake is running in {fresh.folder}" in project.vidcap("clean", fails=True)
    (fresh / ".snakemake/locks/0.output.lock").unlink()
    project.vidcap("clean")
    assert (stored(cache, "features"), stored(cache, "frames")) == (4, 0)


def test_kept_frames_spare_a_second_backbone_the_decoding_until_they_are_cleaned(fresh):
    fresh.configure(keep_frames=True)
    add_plugins(fresh)
    fresh.snakemake(VAL)
    output = fresh.snakemake("results/mine/features/colours/val.h5")
    assert (counted("Decoded", output), counted("Extracted", output)) == (0, 4)
    fresh.configure_dataset(features=["tiny", "colours"])
    cache = fresh / "results/cache"
    for keeps, frames in ((True, 4), (False, 0)):
        fresh.configure(keep_frames=keeps)
        fresh.vidcap("clean")
        assert (stored(cache, "features"), stored(cache, "frames")) == (8, frames)


def test_without_kept_frames_a_second_backbone_does_not_rerun_the_first(fresh):
    add_plugins(fresh)
    fresh.configure_dataset(features="colours")
    first = "results/mine/features/colours/val.h5"
    output = fresh.snakemake(first)
    assert (counted("Decoded", output), counted("Extracted", output)) == (4, 4)
    assert not list(fresh.folder.glob("results/cache/frames/*"))

    fresh.configure(features={"again": {"backbone": "own:Colours", "frames": 49}})
    fresh.configure_dataset(features=["colours", "again"])
    second = "results/mine/features/again/val.h5"
    jobs = jobs_in(fresh.snakemake(first, second))
    assert jobs == {"extract_features again val-0", "collect_features again val"}
    assert rows(fresh / second) == rows(fresh / first)
    assert not list(fresh.folder.glob("results/cache/frames/*"))


def test_frames_of_another_size_come_from_the_videos_and_are_not_stored(fresh):
    add_plugins(fresh)
    fresh.configure(features={"colours": {"short_side": 512}})
    jobs = jobs_in(fresh.snakemake("results/mine/features/colours/val.h5"))
    assert jobs == {"extract_features colours val-0", "collect_features colours val"}
    assert not (fresh / "results/cache/frames").exists()


def test_a_damaged_cached_file_is_named_and_its_remedy_works(project):
    before = rows(project / VAL)
    key = project.read_json("results/mine/features/tiny/shards/val-0.json")["keys"]["clip0002"]
    packs = project.folder.glob("results/cache/features/**/*.zip")
    pack = next(pack for pack in packs if key.encode() in pack.read_bytes())
    content = bytearray(pack.read_bytes())
    content[content.index(key.encode()) + 300] ^= 1
    pack.write_bytes(content)
    (project / VAL).unlink()

    named = re.search(
        r"(\S+) is damaged .* Delete it and rerun", project.snakemake(VAL, fails=True)
    )
    assert project / named[1] == pack
    pack.unlink()
    output = project.snakemake(VAL)
    assert (counted("Decoded", output), counted("Extracted", output)) == (0, 4)
    assert rows(project / VAL) == before
