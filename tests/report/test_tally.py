import json

import pytest

from vidcap.errors import VidcapError
from vidcap.files.formats import read_tsv
from vidcap.report.tally import ANSWERS, Item, Key, agreement, tally

KEY = Key(("xe", "rl"), tuple(Item(f"v{n}", "x", "y", a_first=n % 2 == 0) for n in range(10)))


def sheet(folder, name, winners, **changes):
    """`winners` has a letter a video, for relevance: a, b, t for a tie, or - for no answer."""
    answers = []
    for item, winner in zip(KEY.items, winners, strict=True):
        side = "first" if (winner == "a") == item.a_first else "second"
        answer = {"relevance": "tie" if winner == "t" else side, "coherence": "first"}
        answers.append({} if winner == "-" else answer)
    content = {"comparison": KEY.comparison, "sheet": name, "rater": name, "answers": answers}
    path = folder / f"{name}.json"
    path.write_text(json.dumps(ANSWERS.header | content | changes))
    return path


def run(folder, *answers):
    KEY.save(folder / "key.json")
    tally(folder / "key.json", answers, folder / "tally.tsv")
    return {(row["criterion"], row["rater"]): row for row in read_tsv(folder / "tally.tsv")}


def counts(row):
    return [row[name] for name in ("videos", "a_wins", "b_wins", "ties", "p")]


def test_one_rater_is_unblinded(tmp_path):
    rows = run(tmp_path, sheet(tmp_path, "=ann", "aaaaaaaabt"))
    assert counts(rows["relevance", "'=ann"]) == ["10", "8", "1", "1", "0.03906"]  # 2 * 10 / 2**9
    assert counts(rows["coherence", "all"]) == ["10", "5", "5", "0", "1"]
    assert rows["relevance", "all"]["alpha"] == "NA"


def test_answers_find_the_key_of_their_own_page(tmp_path):
    key, later = tmp_path / "key.json", Key(("rl", "xe"), KEY.items)
    key.write_text("damaged")
    for each in KEY, later, later:
        each.save(key)
    assert len(list(tmp_path.glob("key*.json"))) == 3
    old = sheet(tmp_path, "ann", "a" * 10)
    new = sheet(tmp_path, "bo", "a" * 10, comparison=later.comparison)
    for answers, winner in (old, "xe"), (new, "rl"):
        tally(key, [answers], tmp_path / "tally.tsv")
        assert read_tsv(tmp_path / "tally.tsv")[0]["a"] == winner
    with pytest.raises(VidcapError, match="answer different pages"):
        tally(key, [old, new], tmp_path / "tally.tsv")


def test_a_video_counts_once_however_many_rate_it(tmp_path, caplog):
    votes = {"ann": "aaaaaaabt-", "bo": "aaaaaabbt-", "cy": "aaaaaa-at-"}
    rows = run(tmp_path, *(sheet(tmp_path, name, own) for name, own in votes.items()))
    assert counts(rows["relevance", "all"])[:4] == ["9", "6", "1", "2"]
    assert rows["relevance", "all"]["agreement"] == f"{22 / 26:.3f}"
    assert "cy.json leaves 2 of 10 videos unfinished" in caplog.text


def test_alpha_matches_krippendorffs_worked_example():
    units = [
        "111",
        "2232",
        "3333",
        "3333",
        "2222",
        "1234",
        "4444",
        "1121",
        "2222",
        "555",
        "11",
        "3",
    ]
    assert agreement([list(map(int, unit)) for unit in units]).alpha == pytest.approx(
        0.743, abs=5e-4
    )
    assert agreement([[0, 0], [0, 0]]).alpha is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"comparison": "other"}, "another comparison"),
        ({"rater": " ANN"}, 'both hold the answers of "ann"'),
        ({"sheet": "ann"}, 'both hold the answers of "ann"'),
        ({"rater": " "}, "rater"),
        ({"answers": [{}]}, "1 videos of 10"),
        ({"answers": [{"relevance": "both"}] * 10}, "answers.0.relevance"),
        ({"format": "vidcap.scores"}, "answers format"),
    ],
)
def test_wrong_files_are_named(tmp_path, changes, message):
    answers = sheet(tmp_path, "ann", "a" * 10), sheet(tmp_path, "bo", "b" * 10, **changes)
    with pytest.raises(VidcapError, match=f"bo.json.*{message}"):
        run(tmp_path, *answers)
    assert not (tmp_path / "tally.tsv").exists()


@pytest.mark.parametrize("content", [b"", b'{"rater": ', b"[]", b"\xff\x00\xfe"])
def test_malformed_files_are_named(tmp_path, content):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(VidcapError, match=r"bad\.json is not as the comparison page saves it"):
        run(tmp_path, tmp_path / "bad.json")


def test_no_answers(tmp_path):
    with pytest.raises(VidcapError, match="no answers to tally"):
        run(tmp_path)
