import shutil

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor import meteor as coco_meteor
from pycocoevalcap.rouge.rouge import Rouge

from tests.metrics.coco_install import replace_java, small_install
from tests.text.real_captions import coco_tokenize, needs_java
from vidcap.errors import VidcapError
from vidcap.metrics import java
from vidcap.metrics.coco import Scorer
from vidcap.metrics.totals import total

REFERENCES = {
    "a": ["A man is playing the guitar.", "A person plays music (loudly)", "a man's guitar"],
    "b": ["A woman slices an onion on a board.", "Someone cuts onions in a café"],
    "c": ["Two dogs run across the field", "dogs are running", "..."],
    "d": ["A car drives down a road at night", "a fast car | on the road"],
}
FIRST = {
    "a": "A man plays a guitar (loudly)",
    "b": "the chef slices an onion on a plank in a café",
    "c": "Dogs are running.",
    "d": "on the roads an automobile drives",
}
SECOND = FIRST | {"a": "a man is playing the piano", "d": "A car drives down a road at night!"}
PART = {id: FIRST[id] for id in "abd"}
# FIRST again, with every character that coco-caption takes for the end of a line.
BROKEN = {
    "a": "A man\rplays a\x0bguitar\r\n(loudly)\n",
    "b": "the\x0cchef slices\u2028an onion\u2029on a\x85plank\x00in a café\ud800",
    "c": "Dogs\tare\x1crunning.",
    "d": FIRST["d"],
}
ODD = FIRST | {"a": "a man ||| is playing", "b": "", "c": "?"}
SETS = [FIRST, SECOND, PART, BROKEN, ODD]


@pytest.fixture(scope="module")
def hostile_run(tmp_path_factory):
    """All the sets in one call: German and ASCII locales, and a read-only path with spaces."""
    folder = tmp_path_factory.mktemp("hostile")
    install = small_install(folder / "José's site packages")
    before = {path: path.stat().st_mtime_ns for path in install.rglob("*")}
    script = f'echo start >> "{folder}/starts"; exec "{shutil.which("java")}" "$@"'
    with pytest.MonkeyPatch.context() as patch:
        replace_java(patch, folder, script)
        patch.setattr(java, "install_folder", lambda: install)
        patch.setenv("_JAVA_OPTIONS", "-Duser.language=de -Duser.country=DE")
        patch.setenv("LC_ALL", "C")
        scores = Scorer(REFERENCES).score(SETS)
    assert {path: path.stat().st_mtime_ns for path in install.rglob("*")} == before
    return scores, (folder / "starts").read_text().split()


@needs_java
def test_scores_equal_pycocoevalcaps(hostile_run, tmp_path, monkeypatch):
    texts = [text for each in REFERENCES.values() for text in each]
    texts += [*FIRST.values(), *SECOND.values()]
    tokens = dict(zip(texts, coco_tokenize(texts), strict=True))
    monkeypatch.setattr(coco_meteor, "__file__", str(small_install(tmp_path) / "meteor/meteor.py"))
    meteor = coco_meteor.Meteor()
    for captions, scores in zip([FIRST, SECOND, PART], hostile_run[0], strict=False):
        theirs = {id: [tokens[text] for text in REFERENCES[id]] for id in captions}
        ours = {id: [tokens[text]] for id, text in captions.items()}
        cider, each_cider = Cider().compute_score(theirs, ours)
        whole_meteor, each_meteor = meteor.compute_score(theirs, ours)
        expected = {
            "BLEU-4": 100 * Bleu().compute_score(theirs, ours, verbose=0)[0][3],
            "METEOR": 100 * whole_meteor,
            "ROUGE-L": 100 * Rouge().compute_score(theirs, ours)[0],
            "CIDEr-D": 100 * cider,
            "CIDEnt": None,
        }
        assert scores.totals == pytest.approx(expected, abs=1e-7)
        assert list(scores.cider.values()) == pytest.approx(100 * each_cider)
        assert total("METEOR", scores.statistics["METEOR"], 1) / 100 == pytest.approx(each_meteor)
    matches = hostile_run[0][0].statistics["METEOR"][:, 4:20].reshape(-1, 4, 4)
    assert matches.sum(axis=(0, 2)).all()  # Each of METEOR's matchers took part.


@needs_java
def test_java_starts_twice_for_all_the_sets(hostile_run):
    assert len(hostile_run[1]) == 1 + 2  # The first only asks its version.


@needs_java
def test_control_characters_change_no_score(hostile_run):
    first, _, _, broken, _ = hostile_run[0]
    assert broken.totals == first.totals


@needs_java
def test_empty_captions_score_nothing_and_bars_move_no_caption(hostile_run):
    first, *_, odd = hostile_run[0]
    for metric, table in odd.statistics.items():
        assert total(metric, table[1:3], 1) == pytest.approx([0, 0])
        np.testing.assert_allclose(table[3], first.statistics[metric][3])
    assert odd.statistics["METEOR"][0, :2].tolist() == [7, 6]  # The whole caption; a reference.


@needs_java
def test_a_captions_tokens_do_not_depend_on_the_next_caption():
    assert java.java_tokenize(["plan B.", "The end", "plan B.", ""]) == [
        *["plan b.", "the end"],
        *["plan b.", ""],
    ]


@needs_java
@pytest.mark.parametrize("stub", [None, "echo Unable to locate a Java Runtime. >&2; exit 1"])
def test_without_java_only_meteor_is_lost(hostile_run, monkeypatch, tmp_path, caplog, stub):
    replace_java(monkeypatch, tmp_path, stub)
    scorer = Scorer(REFERENCES)
    for ours, javas in zip(scorer.score(SETS), hostile_run[0], strict=True):
        assert ours.totals == pytest.approx(javas.totals | {"METEOR": None})
    (warning,) = caplog.messages
    assert "METEOR" in warning and "openjdk" in warning and "\n" not in warning
    assert "ptb-python|meteor:no" in scorer.signature


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo Could not reserve enough space >&2; exit 1", "tokenizer.*Could not reserve"),
        ("exit 0", "tokenizer.*0 of"),
        ("while read line; do echo other; done", "tokenizer.*do not match"),
        ('case "$*" in *meteor*) kill -9 $$;; esac; exec /bin/cat', "meteor.*status -9"),
        ("exec /bin/cat", "meteor.*not counts"),
    ],
)
def test_a_java_that_fails_is_a_clear_error(script, cause, monkeypatch, tmp_path):
    replace_java(monkeypatch, tmp_path, script)
    with pytest.raises(VidcapError, match=f"{cause}.*java -version"):
        Scorer(REFERENCES).score([FIRST])


def test_a_single_video(monkeypatch, tmp_path, caplog):
    replace_java(monkeypatch, tmp_path)
    one = {"a": FIRST["a"]}
    (whole,) = Scorer(REFERENCES, meteor=False).score([FIRST])
    (alone,) = Scorer(REFERENCES, meteor=False).score([one])
    assert alone.totals["CIDEr-D"] == pytest.approx(whole.cider["a"]) != 0
    assert not caplog.messages

    (only,) = Scorer({"a": REFERENCES["a"]}, meteor=False).score([one])
    assert only.totals == alone.totals | {"CIDEr-D": None}
    assert "two videos" in caplog.text


@needs_java
def test_scn_gets_its_published_scores(real_data):
    references = {}
    for line in (real_data / "msvd" / "sents_test_lc_nopunc.txt").read_text("utf-8").splitlines():
        id, caption = line.split("\t")
        references.setdefault(id, []).append(caption)
    lines = (real_data / "predictions" / "scn_msvd_test.txt").read_text().splitlines()
    (scores,) = Scorer(references).score([{f"vid{1301 + i}": c for i, c in enumerate(lines)}])
    assert [round(value, 1) for value in scores.totals.values() if value] == [
        51.1,
        33.5,
        70.6,
        77.7,
    ]


def test_the_work_on_each_video_does_not_grow_with_their_number(monkeypatch):
    class Id(str):
        hashed = 0

        def __hash__(self):
            Id.hashed += 1
            return super().__hash__()

    def hashes_per_video(videos):
        captions = {Id(at): f"a dog runs {at} miles" for at in range(videos)}
        references = {id: ["a dog walks", caption] for id, caption in captions.items()}
        Id.hashed = 0
        Scorer(references, meteor=False).score([captions])
        return Id.hashed / videos

    monkeypatch.setattr("vidcap.metrics.coco.has_java", lambda: False)
    assert hashes_per_video(200) == pytest.approx(hashes_per_video(20), rel=0.1)
