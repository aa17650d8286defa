import csv
from pathlib import Path

import pytest

from tests.report.examples import clip_file
from vidcap.config.text import TextSettings
from vidcap.report.data import BadVideo, DataReport, SplitCounts, write_data_report
from vidcap.text.vocabulary import Vocabulary

TRAIN = {"a": ["a cat sits", "a cat runs far away"], "b": ["a cat sits"]}


def report(folder, min_count=1, max_length=16, bad=()):
    captions = [caption for own in TRAIN.values() for caption in own]
    Vocabulary.build(captions, TextSettings(min_count=min_count)).save(folder / "words.json")
    clips = {
        "train": clip_file(folder / "train.json", TRAIN, "train"),
        "val": clip_file(folder / "val.json", {}, "val"),
        "test": clip_file(folder / "test.json", {"c": ["a dog"], "=1+1": ["a fox"]}),
    }
    vocabularies = {"xe": (folder / "words.json", max_length)}
    outputs = folder / "data.json", folder / "data.tsv"
    write_data_report(clips, bad, {"train": 2, "test": 3}, ["Not English."], vocabularies, *outputs)
    with outputs[1].open(encoding="utf-8-sig", newline="") as handle:
        return DataReport.load(outputs[0]), list(csv.reader(handle, delimiter="\t"))


def test_sound_data_logs_nothing(tmp_path, caplog):
    loaded, _ = report(tmp_path)
    assert loaded.warnings == ["Not English."]
    assert not caplog.records


def test_bad_files_are_verbatim_for_programs_and_text_for_spreadsheets(tmp_path, caplog):
    bad = [
        BadVideo("=1+1", "test", Path("@é.mp4"), "it is\tempty"),
        BadVideo("007", "test", None, "-missing"),
    ]
    loaded, rows = report(tmp_path, bad=bad)
    assert loaded.splits == [SplitCounts("train", 2, 2, 3), SplitCounts("test", 3, 1, 1)]
    assert loaded.bad[0] == BadVideo("=1+1", "test", "@é.mp4", "it is\tempty")
    assert rows[-2:] == [
        ["bad video", "test", "'=1+1", "'@é.mp4", "it is empty"],
        ["bad video", "test", "'007", "", "'-missing"],
    ]
    assert str(tmp_path / "data.tsv") in caplog.text


@pytest.mark.parametrize(
    ("settings", "item", "value", "advice"),
    [
        ({"min_count": 2}, "unknown words (%)", "27.27", "text.min_count"),
        ({"max_length": 3}, "captions cut (%)", "33.33", "captioner.max_length"),
    ],
)
def test_high_shares_name_the_setting(tmp_path, caplog, settings, item, value, advice):
    loaded, rows = report(tmp_path, **settings)
    assert [row[1:4] for row in rows if row[0] == item] == [["train", "xe", value]]
    assert caplog.messages == loaded.warnings[1:]
    assert [advice in message for message in caplog.messages] == [True]
