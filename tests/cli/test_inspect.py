import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.corpus.files import write
from vidcap.cli.main import app
from vidcap.errors import VidcapError

RECORDS = [
    {"asset": {"ref": f"café{n}.mp4"}, "said": "a café opens/it rains", "at": [30, 90], "by": "me"}
    for n in range(5)
]
COLUMNS = "{video: asset.ref, caption: said, separator: /, segment: at, fps: 30}"


def inspect(*arguments):
    result = CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_it_shows_fields_counts_and_three_clips(tmp_path):
    lines = inspect(write(tmp_path / "test.json", RECORDS), "--columns", COLUMNS)
    assert {"video asset.ref", "segment at (in frames)", "ignored by"} <= set(lines)
    assert "test 5 clips 10 captions" in lines
    assert "café0@1-3 (test): café0.mp4, from 1 s to 3 s" in lines
    assert lines.count("it rains") == 3


@pytest.mark.parametrize(
    ("columns", "message"),
    [("{vidoe: asset}", 'Did you mean "video"'), ("caption=siad", 'Did you mean "said"')],
)
def test_a_mistake_in_the_mapping_gets_a_suggestion(tmp_path, columns, message):
    with pytest.raises(VidcapError, match=message):
        inspect(write(tmp_path / "a.json", RECORDS), "--columns", columns)


def test_a_strict_ascii_locale_changes_nothing(tmp_path):
    file = write(tmp_path / "café.json", RECORDS)
    strict = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "vidcap", "inspect", file, "--columns", COLUMNS]
    done = subprocess.run(command, env=os.environ | strict, capture_output=True, check=True)
    assert "café.json: JSON" in done.stdout.decode() and "a café opens" in done.stdout.decode()
