"""X-CLIP, on tiny random weights."""

import numpy as np
import pytest
import torch
import transformers as hf

from tests.metrics.tiny_siglip import TOWER, save_tiny_siglip
from tests.video.synthetic import scene
from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.encoder import VideoEncoder
from vidcap.metrics.grounding import Grounding

FRAMES = [scene(number, 1)[0] for number in range(8)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = save_tiny_siglip(tmp_path_factory.mktemp("xclip"))  # For its tokenizer.
    hf.VideoMAEImageProcessor(size=32, crop_size=32).save_pretrained(folder)
    across = {f"mit_{key}": value for key, value in TOWER.items()}
    config = hf.XCLIPConfig(
        text_config={**TOWER, "vocab_size": 200, "max_position_embeddings": 12},
        vision_config={**TOWER, **across, "image_size": 32, "patch_size": 16, "num_frames": 4},
        projection_dim=8,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        hf.XCLIPModel(config).save_pretrained(folder)
    return folder


def settings(folder):
    return FeatureSettings(backbone={"name": "xclip", "model": str(folder)})


def its_own(folder, frames):
    pixels = hf.AutoImageProcessor.from_pretrained(folder)(frames, return_tensors="pt")
    with torch.no_grad():
        return hf.XCLIPModel.from_pretrained(folder).get_video_features(**pixels).pooler_output[0]


def test_a_row_is_the_models_own_vector_of_a_window_and_a_short_clip_is_stretched(folder):
    encoder, frames = VideoEncoder(settings(folder), "cpu"), [f[:32, :32] for f in FRAMES]
    rows, times = encoder(frames)
    assert times.tolist() == [1.5, 5.5]
    np.testing.assert_allclose(rows[1], its_own(folder, frames[4:]), atol=1e-5)
    stretched = [frames[0], frames[0], frames[1], frames[1]]
    np.testing.assert_allclose(encoder(frames[:2])[0][0], its_own(folder, stretched), atol=1e-5)


def test_grounding_is_the_cosine_with_its_text_tower(folder):
    rows = VideoEncoder(settings(folder), "cpu")(FRAMES[:4])[0]
    text = hf.AutoTokenizer.from_pretrained(folder)(["a dog"], return_tensors="pt")
    with torch.no_grad():
        vector = hf.XCLIPModel.from_pretrained(folder).get_text_features(**text).pooler_output
    expected = torch.cosine_similarity(vector, torch.from_numpy(rows)).numpy()
    found = Grounding(settings(folder), "cpu", centred=False)(["A dog"], [rows])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_another_model_is_refused(tmp_path):
    with pytest.raises(VidcapError, match="is no X-CLIP"):
        VideoEncoder(settings(save_tiny_siglip(tmp_path)), "cpu")
