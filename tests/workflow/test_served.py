"""A served model through the workflow."""

import vidcap
from tests.models.tiny_vlm import qwen3_vl, save_tiny_vlm
from tests.server import completion
from tests.workflow.test_research import VAL

LIBRARY = "results/mine/library/big.parquet"


def test_a_row_and_a_library_pay_once_and_outlive_the_servers_address(fresh, server, monkeypatch):
    monkeypatch.setenv("VIDCAP_API_KEY", "sk-secret")
    server.script(completion(refusal="No."), completion("A red square moves."))
    fresh.configure(systems={"big": {"describer": "served:org/big"}})
    fresh.configure_dataset(systems=["big"], shards=1)
    assert "needs its server's address" in fresh.snakemake(VAL, fails=True)
    fresh.configure(systems={"big": {"url": "http://me:sk-secret@127.0.0.1/v1"}})
    refusal = fresh.snakemake(VAL, fails=True)
    assert "systems.big.url: may hold no user" in refusal and "sk-secret" not in refusal

    fresh.configure(systems={"big": {"url": server.url, "frames": 2}})
    output = fresh.snakemake(VAL)
    assert "4 new answers for 400 input and 28 output tokens" in output
    assert [row["system"] for row in fresh.read_tsv(VAL)] == ["big"]
    assert len(fresh.read_json("results/mine/captions/big/val.json")) == 3
    output += fresh.snakemake(LIBRARY)
    assert len(server.bodies) == len({str(body) for body in server.bodies}) == 28
    assert {each["authorization"] for each in server.headers} == {"Bearer sk-secret"}
    stored = b"".join(f.read_bytes() for f in fresh.folder.rglob("*") if f.is_file())
    assert b"sk-secret" not in stored + output.encode()

    fresh.configure(systems={"big": {"url": f"{server.url}/moved", "concurrency": 2}})
    assert not fresh.pending(VAL, LIBRARY)
    fresh.configure(systems={"big": {"style": "detailed"}})
    assert "describe_split big val" in fresh.pending(VAL)


def test_one_target_goes_from_a_bare_folder_to_a_tuned_bundle(fresh, server):
    """The student has no fast path, and no `input` is named for it."""
    videos = sorted((fresh / "data/videos").iterdir())
    (fresh / "bare").mkdir()
    for video in videos[:4]:
        video.rename(fresh / "bare" / video.name)
    server.script(completion("A red star."))
    tower = save_tiny_vlm(fresh / "models/vlm", qwen3_vl) | {"model": "./models/vlm"}
    student = {"captioner": {"max_length": 8}, "xe": {"epochs": 1}}
    fresh.configure(
        features={"vlm": {"backbone": tower}},
        systems={"big": {"describer": "served:big", "url": server.url}, "vlm": student},
        datasets={"bare": {"videos": "bare", "teacher": "xe", "systems": ["vlm"], "shards": 1}},
    )
    bundle = "results/bare/bundles/vlm"
    assert "teacher: should be a system that has" in fresh.snakemake(bundle, fails=True)
    fresh.configure(datasets={"bare": {"teacher": "big", "entailment": {"model": "./models/nli"}}})
    assert "trains on the plain one" in fresh.snakemake(bundle)
    train = fresh.read_json("results/bare/corpus/train.json")["clips"]
    assert [clip["captions"] for clip in train] == [["A red star."]] * 3
    (said,) = fresh.read_json("results/bare/captions/vlm/val.json")
    described = vidcap.load(fresh / bundle, "cpu").describe(fresh / "bare" / said["image_id"])
    assert (described.caption, described.confidence) == (said["caption"], None)
    card = (fresh / bundle / "README.md").read_text()
    assert "how like its teacher" in card and server.url not in card
    assert len(server.bodies) == 4 and not fresh.pending(bundle)

    videos[4].rename(fresh / "bare" / videos[4].name)
    fresh.snakemake("results/bare/corpus/train.json", "results/bare/corpus/val.json")
    assert len(server.bodies) == 5
