"""`vidcap caption`, the library and `clean`, through random runs, kills, moves and faults."""

import json
import random
import shutil
import sys
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq

from tests.bundle.parts import calibrated_bundle
from tests.video.synthetic import scene, write_frames
from tests.workflow import warm
from tests.workflow.project import counted
from vidcap.config.features import FeatureSettings
from vidcap.files.digests import file_digest

SEED = 0
LIBRARY = "results/archive/library/theirs.parquet"
CAPTION = ["caption", "../bundle", "videos", "--every", "0.5", "--trust-code"]
KEPT = ["--jsonl", "out.jsonl", "--sidecars", "texts"]
PIECES = 12  # Of a video. They are more than a batch, so that a fault can fall inside one.


class Archive:
    """A user's folder, and all that must not be lost from it."""

    def __init__(self, project, chance):
        self.project, self.chance, self.numbers = project, chance, count()
        self.met = set()  # The faults that struck, with their commands.
        self.theirs = {}  # The user's own texts.
        self.sidecars = {}  # Each one's first text, and its video's content then.
        self.records, self.in_library = set(), set()  # What has ever been finished.
        shutil.copy(Path(__file__).with_name("faulty.py"), project.folder)
        (project / "videos").mkdir()
        (project / "texts").mkdir()
        (project / "disk").mkdir()
        (project / "videos/disk").symlink_to("../disk")
        write_frames(project / "disk/far.mp4", scene(99, 5 * PIECES))
        system = {"from": "../bundle", "trust_code": True}
        dataset = {"videos": "videos", "systems": ["theirs"], "library": {"every": 0.5}}
        project.configure(systems={"theirs": system}, datasets={"archive": dataset | {"shards": 1}})

    def videos(self):
        return sorted([*self.project.folder.glob("videos/*.mp4")])

    def contents(self):
        return set(map(file_digest, [*self.videos(), *self.project.folder.glob("disk/*")]))

    def add(self, path=None):
        number = next(self.numbers)
        write_frames(path or self.project / f"videos/{number}.mp4", scene(number, 5 * PIECES))

    def replace(self):
        self.add(self.chance.choice(self.videos()))

    def rename(self):
        self.chance.choice(self.videos()).rename(self.project / f"videos/{next(self.numbers)}.mp4")

    def move_out_or_back(self):
        if (away := self.project / "away.mp4").exists():
            away.rename(self.project / f"videos/{next(self.numbers)}.mp4")
        else:
            self.chance.choice(self.videos()).rename(away)

    def mount_or_unmount(self):
        old, new = ("disk", "off") if (self.project / "disk").exists() else ("off", "disk")
        (self.project / old).rename(self.project / new)

    def write_a_text(self):
        file = self.project / f"texts/{self.chance.choice(self.videos()).stem}.txt"
        file.write_text(self.theirs.setdefault(file, f"My own words on {file.stem}."))

    def change_shards(self):
        shards = self.project.folder.glob("results/archive/library/theirs/shards/all-1.json")
        self.project.configure(datasets={"archive": {"shards": 1 if list(shards) else 2}})

    def run(self, *command, fault=None):
        after = self.chance.randrange(1, 3 * PIECES)  # Frames.
        (self.project / "fault.json").write_text(json.dumps({fault or "": after}))
        code, output = warm.run(command, self.project.folder, self.project.environment)
        assert "Traceback" not in output, output
        if "Input/output error" in output or (fault == "kill" and code not in (0, 1)):
            self.met.add((command[1], fault))
        assert all(file.read_text() == text for file, text in self.theirs.items())
        return code, output

    def clean(self):
        assert self.run("-m", "vidcap", "clean")[0] == 0

    def caption(self, fault=None):
        self.run("-m", "vidcap", *CAPTION, *KEPT, fault=fault)
        for file, (text, _) in self.sidecars.items():
            assert file.read_text() == self.theirs.get(file, text)
        for video in self.videos():
            if (file := self.project / f"texts/{video.stem}.txt").exists():
                self.sidecars.setdefault(file, (file.read_text(), file_digest(video)))
        stored = self.read("out.jsonl") + self.read(".out.jsonl.replaced")
        records = {(r["digest"], r["start"], r["caption"]) for r in stored if r["caption"]}
        assert records >= self.records
        self.records = records

    def library(self, fault=None):
        command = self.project.snakemake_command(LIBRARY, "--cores", "1")[1:]
        code, output = self.run(*command, fault=fault)
        assert fault == "kill" or not code, output
        self.met |= {("snakemake", fault)} if code else set()
        assert counted("Captioned", output) <= len(self.contents() - self.in_library)
        if not fault:
            self.in_library |= self.contents()
            far = [row for row in self.rows() if row[0] == "videos/disk/far.mp4"]
            assert len(far) == PIECES

    def read(self, name):
        lines = (self.project / name).read_text() if (self.project / name).exists() else ""
        return [json.loads(line) for line in lines.splitlines(True) if line.endswith("\n")]

    def rows(self):
        return _said(pq.read_table(self.project / LIBRARY).to_pylist())


def _said(records):
    return sorted((r["path"], r["start"] or 0, r["end"] or 0, r["caption"] or "") for r in records)


def test_no_caption_and_no_file_is_lost_and_the_end_is_a_clean_runs(unbuilt, tmp_path, monkeypatch):
    archive = Archive(unbuilt.at(tmp_path / "project"), chance := random.Random(SEED))
    monkeypatch.syspath_prepend(project := archive.project.folder)
    calibrated_bundle(tmp_path, FeatureSettings(backbone="faulty:Faulty"), 2)
    del sys.modules["faulty"]
    for _ in range(3):
        archive.add()
    archive.caption()
    archive.library()

    changes = [archive.replace, archive.rename, archive.write_a_text, archive.change_shards]
    changes += [archive.move_out_or_back, archive.mount_or_unmount]
    faults = [None, "kill", "read error"] * 2
    for change, fault in zip(chance.sample(changes, 6), chance.sample(faults, 6), strict=True):
        for step in (archive.add, change, *chance.sample(changes, 2)):
            step()
        for command in chance.sample([archive.caption, archive.library], 2):
            command(fault)
        archive.clean()

    assert len(archive.met) == 4
    if (project / "off").exists():
        archive.mount_or_unmount()
    archive.caption()
    archive.library()
    assert archive.run("-m", "vidcap", *CAPTION, "--jsonl", "clean.jsonl")[0] == 0
    expected = _said(archive.read("clean.jsonl"))
    assert len({caption for *_, caption in expected}) > 1
    assert archive.rows() == expected
    present = [r for r in archive.read("out.jsonl") if (project / r["path"]).exists()]
    assert _said(present) == expected
    for video in archive.videos():
        text = "".join(f"{row[3]}\n" for row in expected if row[0] == f"videos/{video.name}")
        file = project / f"texts/{video.stem}.txt"
        first, content = archive.sidecars[file]
        text = text if content == file_digest(video) else first  # The replaced video's stays.
        assert file.read_text() == archive.theirs.get(file, text)
