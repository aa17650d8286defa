import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.metrics.coco_install import replace_java
from tests.video.synthetic import write_video
from vidcap.cli.main import app
from vidcap.corpus.predictions import read_predictions
from vidcap.corpus.read import read_corpus
from vidcap.entailment.cident import Entailment
from vidcap.errors import VidcapError
from vidcap.metrics.coco import Scorer
from vidcap.metrics.significance import compare

REFERENCES = {
    "1": ["a man plays a guitar on a stage", "a man sings"],
    "2": ["a woman cuts an onion in a café"],
    "3": ["two dogs run on the grass"],
}
CAPTIONS = {"1": "a man plays a guitar", "2": '"a woman" in a café', "3": "dogs run, fast"}
LINES = "".join(f"{id}\t{caption}\n" for id, caption in CAPTIONS.items())
RECORDS = [{"image_id": int(id), "caption": caption} for id, caption in CAPTIONS.items()]
LMMS_EVAL = [
    {
        "doc_id": number,
        "target": REFERENCES[id][0],
        "input": "Provide a brief single-sentence caption for the video.",
        "filtered_resps": [text],
        "vatex_CIDEr": {"answer": REFERENCES[id], "pred": text, "video_id": id},
    }
    for number, (id, text) in enumerate(CAPTIONS.items())
]
MS_SWIFT = [
    {
        "response": text,
        "labels": REFERENCES[id][0],
        "messages": [
            {"role": "user", "content": "<video>Describe the video."},
            {"role": "assistant", "content": text},
        ],
        "videos": [f"/data/{id}.mp4"],
    }
    for id, text in CAPTIONS.items()
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    replace_java(monkeypatch, tmp_path)
    references, predictions = tmp_path / "references.csv", tmp_path / "my predictions.txt"
    rows = [f"{id}.mp4,{text},test" for id, texts in REFERENCES.items() for text in texts]
    rows += ["4.mp4,a cat sits on a mat,train", "5.mp4,a bird is flying,val", "6.mp4,,"]
    references.write_text("\n".join(["video,caption,split", *rows]), encoding="utf-8")

    def run(content, *options):
        predictions.write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["score", str(predictions), str(references), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        LINES.encode("cp1252"),
        "Run 7\n\n" + LINES,
        "# Beam 5\n" + LINES,
        "Run 7\n\nVideo ID\tPrediction\n" + LINES,
        'caption,id\na man plays a guitar,1\n"""a woman"" in a café",2\n"dogs run, fast",3',
        json.dumps(RECORDS),
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps(CAPTIONS).encode("utf-8-sig"),
        json.dumps({"args": {"model": "x"}, "logs": LMMS_EVAL}),
        "\n".join(map(json.dumps, LMMS_EVAL)),
        "\n".join(map(json.dumps, MS_SWIFT)),
        json.dumps({f"clips\\{id}.MP4": [{"caption": text}] for id, text in CAPTIONS.items()}),
    ],
)
def test_every_form_of_predictions_gives_the_same_scores(run, content, caplog):
    scorer = Scorer(REFERENCES)
    totals = scorer.score([CAPTIONS])[0].totals
    del totals["CIDEnt"]
    expected = {"videos": 3, **totals, "signature": scorer.signature}
    assert json.loads(run(content, "--json")) == expected
    assert "cover" not in caplog.text


@pytest.mark.parametrize(
    "header",
    [
        "reference,predictions",
        "caption,model_output",
        "caption,pred_text",
        "reference,candidate",
        "Ground truth,generated_text",
        "reference,caption",
        "gt_caption,text",
    ],
)
def test_references_are_never_taken_for_predictions(tmp_path, header):
    references, predictions = tmp_path / "references.csv", tmp_path / "predictions"
    references.write_text("video,caption\na,a dog runs")
    record = dict(zip(["video", *header.split(",")], ["a", "a dog runs", "a cat"], strict=True))
    for content in (f"video,{header}\na,a dog runs,a cat", json.dumps([record])):
        predictions.write_text(content)
        assert read_predictions(predictions, read_corpus([references])) == {"a": "a cat"}


def test_an_id_from_another_folder_has_no_references(tmp_path):
    (tmp_path / "r.csv").write_text("video,caption\nday1/a,a dog\nday2/b,a cat")
    (tmp_path / "p.tsv").write_text("day2/a\ta dog")
    with pytest.raises(VidcapError, match=r"line 1.*another folder"):
        read_predictions(tmp_path / "p.tsv", read_corpus([tmp_path / "r.csv"]))


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(CAPTIONS.values()),
        json.dumps(list(CAPTIONS.values())),
        json.dumps([{k: r[k] for k in ("doc_id", "filtered_resps")} for r in LMMS_EVAL[::-1]]),
        "".join(sorted(LINES.splitlines(True), reverse=True)),  # Its own ids hold.
    ],
)
def test_a_list_of_ids_serves_captions_that_name_no_clips(run, tmp_path, content):
    (ids := tmp_path / "ids.txt").write_text("1\n2\n3\n")
    assert run(content, "--ids", str(ids)) == run(LINES)


def test_a_list_of_ids_must_be_as_long(run, tmp_path):
    (ids := tmp_path / "ids.txt").write_text("1\n2\n")
    with pytest.raises(VidcapError, match=r"it has 3 lines, but .*ids\.txt has 2"):
        run("\n".join(CAPTIONS.values()), "--ids", str(ids))


def test_the_predictions_fields_can_be_named(run):
    table = "".join(f"{id}\tall of it is wrong\t{text}\n" for id, text in CAPTIONS.items())
    assert run(table, "--prediction-columns", "video=1,caption=3") == run(LINES)


def test_files_are_compared_on_the_clips_that_all_have(run, tmp_path, caplog):
    theirs = {"1": "a man sings", "3": "two dogs run"}
    (other := tmp_path / "other.json").write_text(json.dumps(theirs))
    result = json.loads(run(LINES, "--against", str(other), "--json"))
    a, b = Scorer(REFERENCES).score([{id: CAPTIONS[id] for id in theirs}, theirs])
    against = result["against"][str(other)]
    assert (result["CIDEr-D"], against["CIDEr-D"]) == (a.totals["CIDEr-D"], b.totals["CIDEr-D"])
    assert against["differences"]["CIDEr-D"] == asdict(compare(a, b)["CIDEr-D"])
    assert "has 3 clips, but is scored on the 2" in caplog.text
    gap = a.totals["CIDEr-D"] - b.totals["CIDEr-D"]
    assert f"{gap:+.1f} (" in run(LINES, "--against", str(other))


def test_grounding_needs_no_references(run, tmp_path):
    from tests.metrics.tiny_siglip import save_tiny_siglip
    from vidcap.config.features import FeatureSettings
    from vidcap.features.encoder import VideoEncoder
    from vidcap.metrics.grounding import Grounding

    (videos := tmp_path / "videos").mkdir()
    model = str(save_tiny_siglip(tmp_path / "siglip"))
    for id in CAPTIONS:
        write_video(videos / f"{id}.mp4", 12 * int(id))
    options = ["--grounding", str(videos), "--grounding-model", model, "--json"]
    backbone = {"name": "transformers", "model": model}
    features = FeatureSettings(backbone=backbone, frames=4, sampling="even")
    encoder, grounding = VideoEncoder(features, "cpu"), Grounding(features, "cpu")

    def expected(*clips):
        rows = [encoder(videos / f"{id}.mp4", *span)[0] for id, *span in clips]
        return pytest.approx(
            100 * grounding([CAPTIONS[c[0]] for c in clips], rows).mean(), abs=0.01
        )

    assert json.loads(run(LINES, *options))["Grounding"] == expected("1", "2", "3")
    spans = [("3", 0, 1), ("3", 1, 3)]
    records = [
        {"path": "3.mp4", "start": a, "end": b, "caption": CAPTIONS["3"]} for _, a, b in spans
    ]
    (file := tmp_path / "shots.json").write_text(json.dumps(records))
    alone = json.loads(CliRunner().invoke(app, ["score", str(file), *options]).stdout)
    assert (alone["videos"], alone["Grounding"]) == (2, expected(*spans))


def test_plain_output(run):
    lines = dict(line.split() for line in run("3\ttwo dogs run on the grass").splitlines())
    assert lines.pop("signature").startswith("vidcap:")
    full_marks = {"BLEU-4": "100.0", "METEOR": "NA", "ROUGE-L": "100.0", "CIDEr-D": "1000.0"}
    assert lines == {"videos": "1", **full_marks}


def test_cident_is_an_option(run, monkeypatch):
    monkeypatch.setattr(Entailment, "entailed", lambda *_: np.array([True, False, False]))
    scores = json.loads(run(LINES, "--json", "--cident", "--penalty", "0.75"))
    assert scores["CIDEnt"] == pytest.approx(scores["CIDEr-D"] - 75 * 2 / 3)
    assert "penalty=0.75" in scores["signature"]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("1\ta man\n2\ta woman", "2 of the 3 test videos"),
        (LINES + "5\ta bird", "3 of the 3 test videos, 1 of the 1 val videos"),
        ("1\ta man\n2\n3\tdogs", 'such as that of "2", are empty'),
    ],
)
def test_warnings(run, content, warning, caplog):
    run(content)
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES + "33\ta dog", 'line 4: "33" has no references.*nearest id.*"3"'),
        (LINES + "6\ta dog", 'line 4: "6" has no references'),
        (LINES + "1.mp4\ta man", r'line 4: "1.mp4" already has a caption \(line 1\)'),
        (json.dumps(RECORDS * 2), "item 4.*already has"),
        ('{"1": "a man", "1": "a dog"}', "twice"),
        ('{"1": ["a man", "a dog"]}', "one caption"),
        ('[{"image_id": 1}]', "item 1.*caption"),
        ('[{"image_id": 1, "cap', "not valid JSON"),
        ("1\t0.93\ta man", "line 1.*columns"),
        ("id,caption1,caption2\n1,a,b", "could be the prediction"),
        ("id,caption,blip\n1,a man sings,a man plays", '"caption" and "blip" could be'),
        ("id,reference,blip\n1,a man sings,a man", "line 1: no column holds predictions"),
        (LINES + "clip\ttext", 'line 4: "clip" has no references'),
        ("1 a man\n2\ta woman", 'line 1: "1 a man" has no references'),
        ("1\t" + "a " * 3000, "Shorten"),
        ("a man sings\na dog runs", "no ids"),
        ("", "no ids"),
        (LINES + "\ta dog", "line 4: no video is named"),
        ("[]", "no predictions"),
    ],
)
def test_bad_predictions_are_refused_by_place(run, content, message):
    with pytest.raises(VidcapError, match=f"my predictions.txt.*{message}"):
        run(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--format", "tabel"], 'Did you mean "table"'), (["--penalty", "1"], "needs --cident")],
)
def test_bad_options(run, options, message):
    with pytest.raises(VidcapError, match=message):
        run(LINES, *options)


def test_msvd_predictions_may_use_numbers(real_data, tmp_path):
    msvd = real_data / "msvd"
    corpus = read_corpus([msvd / "sents_val_lc_nopunc.txt", msvd / "youtube_mapping.txt"])
    (tmp_path / "p.json").write_text('{"vid1201": "a man"}')
    assert read_predictions(tmp_path / "p.json", corpus) == {corpus.clips[0].id: "a man"}


def test_imports_stay_light():
    code = (
        "import sys, vidcap.cli.score; assert 'numpy' not in sys.modules; "
        "import vidcap.metrics.split, vidcap.corpus.predictions; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
