"""Whatever is done to a project, a run gives what a build from nothing gives."""

import random
import shutil

import pytest

from tests.workflow import warm
from tests.workflow.small import CLIPS, PLUGINS
from vidcap.files.atomic import remove
from vidcap.files.digests import ContentDigests, file_digest

TABLE = "results/tables/mine.val.tsv"
SOURCES = ("data", "models", "vidcap.yaml", "own.py", "helper.py")
RESULTS = ("mine/corpus/*", "mine/features/*/*.h5", "mine/vocabularies/*", "mine/captions/*/*")
RESULTS += ("mine/models/*/*/weights.safetensors", "mine/scores/*", "tables/*.val.tsv")
SETTINGS = {
    "features.colours.frames": [2, 3],
    "features.colours.fps": [2, 3],
    "systems.xe.xe.learning_rate": [0.01, 0.02],
    "systems.xe.decoding.beam": [1, 2],
    "systems.cider_rl.rl.gamma": [0.5, 0.9],
    "datasets.mine.seeds": [[1], [2]],
    "datasets.mine.shards": [1, 2],
    "keep_frames": [True, False],
}
_BACKBONE = """
from helper import SCALE

class Scaled(Colours):
    def embed(self, inputs):
        return inputs / SCALE
"""


class User:
    """Each method whose name starts with `do_` is one kind of change."""

    def __init__(self, project, original, seed):
        self.project, self.original, self.random = project, original, random.Random(seed)
        self.rows = (project / "data/captions.csv").read_text().splitlines()
        self.left_out = None
        (project / "own.py").write_text(PLUGINS.read_text() + _BACKBONE)
        self.do_edit_code()
        project.configure(
            features={"colours": {"backbone": "own:Scaled", "frames": 2}},
            systems={"xe": {"xe": {"epochs": 1}}},
        )
        project.configure_dataset(
            features="colours", systems=["cider_rl"], shards=1, max_bad_videos=1
        )

    def change(self):
        name = self.random.choice([name for name in dir(self) if name.startswith("do_")])
        return name, getattr(self, name)()

    def do_replace_a_video(self):
        video, other = (f"data/videos/{self._clip()}.mp4" for _ in range(2))
        return shutil.copy2(self.original / other, self.project / video)  # With an old time.

    def do_break_or_remove_a_video(self):
        video = self.project / f"data/videos/{self.random.choice(['clip0000', 'clip0002'])}.mp4"
        return video.write_bytes(b"") if self.random.random() < 0.5 else remove(video)

    def do_add_or_drop_a_clip(self):
        self.left_out = self._clip()
        return self._write_captions()

    def do_edit_a_caption(self):
        row = self.random.randrange(1, len(self.rows))
        self.rows[row] = self.rows[row].replace(",", ",today ", 1)
        self._write_captions()
        return self.rows[row]

    def do_change_a_setting(self):
        key = self.random.choice(sorted(SETTINGS))
        value = self.random.choice(SETTINGS[key])
        for part in reversed(key.split(".")):
            value = {part: value}
        self.project.configure(**value)
        return value

    def do_edit_code(self):
        (self.project / "helper.py").write_text(f"SCALE = {self.random.choice([100, 200, 300])}")

    def do_delete_a_result(self):
        found = [
            path for path in self.project.folder.glob("results/**/*") if "logs" not in path.parts
        ]
        # By depth first, or the many records and cached files would be all that is ever chosen.
        depth = self.random.choice(sorted({len(path.parts) for path in found} or {0}))
        if chosen := sorted(path for path in found if len(path.parts) == depth):
            remove(path := self.random.choice(chosen))
            return path
        return None

    def do_lose_snakemakes_files(self):
        remove(self.project / ".snakemake")

    def do_kill_a_run(self):
        self.random.choice([self.do_edit_a_caption, self.do_replace_a_video, self.do_edit_code])()
        renames = self.random.randint(1, 20)
        self._snakemake({warm.KILL: str(renames)})
        remove(self.project / ".snakemake/locks")  # As --unlock does.
        remove(self.project / warm.RENAMES)
        return renames

    def run(self):
        """A job that finds the cache emptied says so, and the next run mends it."""
        for _ in range(4):
            code, output = self._snakemake({})
            if "The next run extracts" not in output:
                break
        assert code == 0, output

    def _snakemake(self, env):
        command = self.project.snakemake_command(TABLE, "--cores", "1")
        return warm.run(command[1:], self.project.folder, self.project.environment | env)

    def _clip(self):
        return f"clip{self.random.randrange(CLIPS):04}"

    def _write_captions(self):
        rows = [row for row in self.rows if row.split(",")[0] != self.left_out]
        (self.project / "data/captions.csv").write_text("\n".join(rows) + "\n")
        return self.left_out


def results(project):
    files = [file for pattern in RESULTS for file in project.folder.glob(f"results/{pattern}")]
    return {str(file.relative_to(project.folder)): file_digest(file) for file in files}


def from_nothing(project, folder):
    other = project.at(folder)
    for name in SOURCES:
        (other / name).symlink_to(project / name)
    other.snakemake(TABLE)
    found = results(other)
    remove(folder)
    return found


@pytest.mark.parametrize(
    ("seed", "changes"),
    [(0, 8), *(pytest.param(seed, 50, marks=pytest.mark.slow) for seed in (1, 2, 3, 4))],
)
def test_after_any_changes_a_run_equals_a_build_from_nothing(
    fresh, unbuilt, tmp_path, seed, changes
):
    user, done, builds = User(fresh, unbuilt, seed), [], {}
    user.run()
    while len(done) < changes:
        done += [user.change() for _ in range(user.random.randint(1, 4))]
        user.run()
        state = tuple(ContentDigests().of(fresh / name) for name in SOURCES)
        if state not in builds:
            builds[state] = from_nothing(fresh, tmp_path / "from nothing")
        ours, right = results(fresh), builds[state]
        # What was deleted may stay away, if nothing needs it.
        wrong = [file for file in right if ours.get(file, right[file]) != right[file]]
        assert TABLE in ours and not wrong, (wrong, done)
    assert fresh.pending(TABLE) == set()
