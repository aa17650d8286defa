"""A bundle's card: its code is run, and its owner's edits outlast a rebuild."""

import re
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import vidcap
from tests.bundle.parts import IMPORTED, member, save_adapters, save_model, system
from tests.models.tiny_vlm import FAMILIES, gemma3, qwen2_5_vl, save_tiny_vlm, smolvlm
from tests.video.synthetic import write_video
from vidcap.bundle.folder import Bundle
from vidcap.bundle.write import write_bundle
from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.files.digests import file_digest
from vidcap.report.card import model_card
from vidcap.systems.stored import SystemFiles


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    shapes = [(40, 12, (64, 48)), (61, 25, (96, 160)), (3, 12, (64, 48)), (90, 30, (320, 64))]
    return [
        write_video(folder / f"{n}.mp4", count, rate, size=size, first=50 * n)
        for n, (count, rate, size) in enumerate(shapes)
    ]


def likely_to_end(base):
    """Searches differ where beams end, and a random model's never do."""
    weights = load_file(base / "model.safetensors")
    (head,) = (each for name, each in weights.items() if "lm_head" in name)
    head[2] *= 3
    head[3:] *= (torch.arange(3, len(head)) % 20 == 0)[:, None] * 0.9 + 0.1  # And they repeat.
    save_file(weights, base / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize(
    ("family", "seeds", "frames", "decoding"),
    [
        *((each, 1, {"frames": 2, "sampling": "even"}, {"beam": 3}) for each in FAMILIES),
        *((each, 1, {"frames": 3, "input": "video"}, {}) for each in (smolvlm, qwen2_5_vl, gemma3)),
        (smolvlm, 2, {"frames": 3}, {"beam": 4, "length_penalty": 0.6, "no_repeat_ngram": 2}),
        (smolvlm, 1, {"frames": 2, "sampling": "ends"}, {}),
        (smolvlm, 1, {"frames": None, "fps": 1}, {"beam": 1, "no_repeat_ngram": 1}),
    ],
)
def test_the_cards_code_gives_the_bundles_captions(
    tmp_path, videos, family, seeds, frames, decoding
):
    frames = dict(frames)
    tower = save_tiny_vlm(tmp_path / "base", family) | {"input": frames.pop("input", "images")}
    tower |= {"size": 48} if family is smolvlm and tower["input"] == "video" else {}
    likely_to_end(tmp_path / "base")
    models = [save_adapters(tmp_path / str(n), tower, n, max_length=10) for n in range(seeds)]
    members = [member(model.name, model, ["f"]) for model in models]
    stored = SystemFiles(members=members, decoding=DecodingSettings(**decoding))
    features = FeatureSettings(backbone=tower, seek=True, short_side=40, **frames)
    write_bundle(stored, {"f": features}, model_card("d", "s", {}), tmp_path / "made")
    bundle = shutil.move(tmp_path / "made", tmp_path / "moved")
    shutil.rmtree(tmp_path / "base")

    ours, plain = re.findall(r"```python\n(.*?)```", (bundle / "README.md").read_text(), re.S)
    assert "vidcap" not in plain
    captioner = vidcap.load(bundle, "cpu")
    expected = [captioner.caption(video) for video in videos]
    assert len(set(expected)) > 1
    for code, count in (ours, 1), (plain, len(videos)):
        for video, caption in zip(videos[:count], expected, strict=False):
            exec(code, names := {"BUNDLE": bundle, "VIDEO": video})
            assert names["caption"] == caption


@pytest.fixture
def build(tmp_path):
    def build(card, models=1, **options):
        model = save_model(tmp_path / "model", "pooled_gru", 4)
        members = [member(str(n), model, ["f"]) for n in range(models)]
        write_bundle(system(*members), {"f": IMPORTED}, card, tmp_path / "bundle", **options)
        return tmp_path / "bundle"

    return build


def cards(bundle):
    return {file.name: file.read_text().split("\n")[0] for file in bundle.glob("*.md")}


def test_a_rebuild_replaces_only_what_it_wrote(build):
    bundle = build("Scored 1.", models=2)
    (bundle / "LICENSE").write_text("Mine.")
    (bundle / "models/1/notes.txt").write_text("Mine too.")
    assert cards(build("Scored 2.")) == {"README.md": "Scored 2."}
    assert (bundle / "LICENSE").read_text() == "Mine."
    assert [file.name for file in (bundle / "models/1").iterdir()] == ["notes.txt"]
    Bundle(bundle)


def test_an_edited_card_is_kept_and_a_newer_one_goes_beside_it(build, caplog):
    card = build("Scored 1.") / "README.md"
    card.write_bytes(mine := b"Caf\xe9.\r\n" + card.read_bytes())
    assert [file.name for file in build("Scored 1.").glob("*.md")] == ["README.md"]
    assert not caplog.text
    for score in (2, 3):
        newer = build(f"Scored {score}.") / "README.new.md"
        assert newer.read_text().startswith(f"Scored {score}.")
    assert "update it from README.new.md" in caplog.text
    assert card.read_bytes() == mine
    newer.write_text("Mine as well.")
    card.write_text("Mine.")
    assert cards(build("Scored 4.")) == {
        "README.md": "Mine.",
        "README.new.md": "Mine as well.",
        "README.new.new.md": "Scored 4.",
    }


@pytest.mark.parametrize("edited", [False, True])
def test_a_card_of_0_1_0_is_known_by_its_recorded_digest(build, edited):
    card = build("") / "README.md"
    card.write_text("Scored 1.")
    recorded = file_digest(card)
    card.write_text("Mine." if edited else "Scored 1.")
    found = cards(build("Scored 2.", unedited_card=recorded))
    assert found["README.md"] == ("Mine." if edited else "Scored 2.")
