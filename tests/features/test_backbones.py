import numpy as np
import pytest
import timm
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from benchmarks import extract
from tests.video.synthetic import picture, source
from vidcap.config.features import BACKBONES
from vidcap.errors import VidcapError
from vidcap.features.extract import extract_features, gather_features
from vidcap.features.file import FeatureFile
from vidcap.features.pretrained import hub_model
from vidcap.video.store import decode_videos

IMAGES = [picture(number, 200, 150) for number in (5, 170)]
TINY = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}
VISION = {**TINY, "image_size": 32, "patch_size": 8}
TOWERS = {"vision_config": VISION, "text_config": {**TINY, "vocab_size": 8}}
SQUARE = {"size": {"height": 32, "width": 32}}
CROPPED = {"size": {"shortest_edge": 36}, "crop_size": 32}


def features(name, model, device="cpu", **settings):
    settings = BACKBONES.validate({"name": name, "model": str(model), **settings})
    backbone = BACKBONES.create(settings, torch.device(device))
    inputs = [backbone.prepare(torch.from_numpy(image).permute(2, 0, 1)) for image in IMAGES]
    with torch.inference_mode():
        return backbone.embed(torch.stack(inputs).to(device))


def close(ours, expected, share=0.01):
    return ours.shape == expected.shape and (ours - expected).norm() < share * expected.norm()


def trained_timm(name):
    """A random model whose batch norm does something."""
    torch.manual_seed(0)
    model = timm.create_model(name)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 0.5, 1.5)
            module.momentum = None
    with torch.no_grad():
        model(torch.randn(2, *model.pretrained_cfg["input_size"]))
    return model.eval()


@torch.no_grad()
def plain_timm(model):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    inputs = torch.stack([transform(Image.fromarray(image)) for image in IMAGES])
    return model.forward_head(model.forward_features(inputs), pre_logits=True)


@pytest.mark.parametrize("name", ["test_resnet.r160_in1k", "test_efficientnet", "test_vit"])
def test_timm_from_a_file_or_a_folder(tmp_path, name):
    model = trained_timm(name)
    torch.save({"state_dict": model.state_dict()}, tmp_path / "w.pth")
    timm.models.save_for_hf(model, tmp_path / "a folder", safe_serialization=True)
    ours = features("timm", name, weights=str(tmp_path / "w.pth"))
    assert close(ours, plain_timm(model))
    assert torch.equal(ours, features("timm", tmp_path / "a folder"))
    assert features("timm", tmp_path / "a folder", "meta").shape == ours.shape


def test_timm_from_the_hub():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    assert close(features("timm", "resnet18.a1_in1k"), plain_timm(model), 0.03)


def test_timm_never_keeps_a_random_weight(tmp_path):
    state, path = timm.create_model("test_resnet").state_dict(), tmp_path / "w.safetensors"
    with pytest.raises(VidcapError, match=r"w\.safetensors is not a file"):
        features("timm", "test_resnet", weights=str(path))
    del state["conv1.0.weight"]
    save_file(state, path)
    with pytest.raises(VidcapError, match=r"1 missing, such as conv1\.0\.weight"):
        features("timm", "test_resnet", weights=str(path))
    with pytest.raises(VidcapError, match="does not hold the weights of test_vit"):
        features("timm", "test_vit", weights=str(path))
    with pytest.raises(VidcapError, match="timm can't build"):
        features("timm", "resnot", weights=str(path))
    torch.save(nn.Linear(1, 1), path)  # Loading this would run code.
    with pytest.raises(VidcapError, match="holds only tensors"):
        features("timm", "test_resnet", weights=str(path))


@pytest.mark.parametrize(
    ("name", "model", "weights", "repository"),
    [
        ("timm", "inception_v4.tf_in1k", None, "timm/inception_v4.tf_in1k"),
        ("timm", "timm/inception_v4.tf_in1k", None, "timm/inception_v4.tf_in1k"),
        ("timm", "timm/inception_v4.tf_in1k", "w.pth", None),
        ("timm", "someone/net", "w.pth", "someone/net"),
        ("transformers", "facebook/dinov2-small", None, "facebook/dinov2-small"),
        ("transformers", "./folder", None, None),
    ],
)
def test_hub_model(name, model, weights, repository):
    settings = BACKBONES.validate({"name": name, "model": model, "weights": weights})
    assert hub_model(settings) == repository


def transformers_model(kind):
    """A model, its processor, the way to its encoder, and its tokens before the patches."""
    torch.manual_seed(0)
    if kind == "dinov2":
        config = hf.Dinov2WithRegistersConfig(**VISION, num_register_tokens=2)
        return hf.Dinov2WithRegistersModel(config), hf.BitImageProcessor(**CROPPED), "", 3
    if kind == "vit":
        model = hf.ViTForImageClassification(hf.ViTConfig(**VISION))
        return model, hf.ViTImageProcessor(**SQUARE), "vit", 1
    if kind == "clip":
        model = hf.CLIPModel(hf.CLIPConfig(**TOWERS))
        return model, hf.CLIPImageProcessor(**CROPPED), "vision_model", 1
    if kind == "siglip":
        model = hf.SiglipModel(hf.SiglipConfig(**TOWERS))
        return model, hf.SiglipImageProcessor(**SQUARE), "vision_model", 0
    config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    processor = hf.ConvNextImageProcessor(size={"shortest_edge": 32})
    return hf.ResNetForImageClassification(config), processor, "resnet", None


@pytest.mark.parametrize("kind", ["dinov2", "vit", "clip", "siglip", "resnet"])
def test_transformers_encoders(tmp_path, kind):
    model, processor, encoder, leading = transformers_model(kind)
    model.eval().save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    with torch.no_grad():
        inputs = processor([Image.fromarray(image) for image in IMAGES], return_tensors="pt")
        output = model.get_submodule(encoder)(**inputs)
    hidden = output.last_hidden_state
    summary = hidden[:, 0] if kind == "vit" else output.pooler_output.flatten(1)
    mean = hidden.mean((2, 3)) if leading is None else hidden[:, leading:].mean(1)
    assert close(features("transformers", tmp_path), summary, 1e-3)
    assert close(features("transformers", tmp_path, pooling="mean"), mean, 1e-3)
    (tmp_path / "model.safetensors").rename(tmp_path / "mine")
    own = {"weights": str(tmp_path / "mine"), "pooling": "both"}
    assert close(features("transformers", tmp_path, **own), torch.cat([summary, mean], 1), 1e-3)
    assert features("transformers", tmp_path, "meta", **own).shape == (2, 32)


def test_siglip2_naflex(tmp_path):
    vision = {**TINY, "patch_size": 8, "num_patches": 16}
    model = hf.Siglip2Model(hf.Siglip2Config(**TOWERS | {"vision_config": vision})).eval()
    processor = hf.Siglip2ImageProcessor(patch_size=8, max_num_patches=16)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    with torch.no_grad():
        inputs = processor([Image.fromarray(image) for image in IMAGES], return_tensors="pt")
        output = model.vision_model(**inputs)
    patches = int(inputs["pixel_attention_mask"][0].sum())
    assert patches < 16
    expected = torch.cat([output.pooler_output, output.last_hidden_state[:, :patches].mean(1)], 1)
    assert close(features("transformers", tmp_path, pooling="both"), expected, 1e-3)


@pytest.mark.parametrize("kind", ["VideoMAE", "Timesformer", "Vivit", "XCLIP", "VJEPA2"])
def test_video_models_are_refused(tmp_path, kind):
    getattr(hf, f"{kind}Config")().save_pretrained(tmp_path)
    with pytest.raises(VidcapError, match="reads whole clips"):
        features("transformers", tmp_path)


def test_transformers_never_keeps_a_random_weight(tmp_path):
    model, processor, _, _ = transformers_model("dinov2")
    with pytest.raises(VidcapError, match="can't be loaded as a transformers vision encoder"):
        features("transformers", tmp_path)
    processor.save_pretrained(tmp_path)
    state = model.state_dict()
    del state["layernorm.bias"]
    state["layernorm.weight"] = torch.ones(3)
    model.save_pretrained(tmp_path, state_dict=state)
    with pytest.raises(VidcapError, match=r"1 missing, such as layernorm\.bias; 1 misshapen"):
        features("transformers", tmp_path)


@pytest.mark.slow
def test_inception_v4_gives_plain_timms_rows_on_real_clips(tmp_path, real_data):
    videos = sorted((real_data / "msrvtt800" / "videos").iterdir())[:4]
    sources, settings = [source(path) for path in videos], extract.settings("float32", 8)
    assert decode_videos(sources, tmp_path / "frames", 3) == {}
    assert extract_features(sources, tmp_path / "frames", tmp_path / "rows", settings, "cpu") == {}
    gather_features({s.id: s.key for s in sources}, tmp_path / "rows", tmp_path / "all.h5")
    file = FeatureFile(tmp_path / "all.h5")
    ours = torch.from_numpy(np.concatenate([file.read(each.id) for each in sources]))
    assert ours.shape == (32, 1536)
    assert extract.centred_cosine(ours, extract.Plain(frames=8)(videos)) > 0.97
