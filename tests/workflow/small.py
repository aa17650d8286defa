"""The smallest project that takes every stage: a user's own clips, with tiny local models."""

import shutil
from pathlib import Path

from vidcap.corpus.demo import demo_clips, render_demo

CLIPS = 28  # clip0000 to clip0027: 20 train, 4 val (2, 9, 16, 23) and 4 test (5, 12, 19, 26).
PLUGINS = Path(__file__).with_name("plugins.py")
_NETWORK = {"hidden": 16, "embedding": 8}
_BACKBONE = {"name": "timm", "model": "test_resnet", "weights": "models/backbone.safetensors"}

CONFIG = {
    "features": {
        "tiny": {"backbone": _BACKBONE, "frames": 2, "sampling": "even"},
        "siglip": {"backbone": {"name": "transformers", "model": "./models/siglip"}, "frames": 2},
    },
    "systems": {
        "xe": {
            "captioner": {"name": "lstm_attention", "projection": 8, **_NETWORK},
            "xe": {"epochs": 2, "learning_rate": 0.02},
        },
        "cider_rl": {"rl": {"epochs": 1}},
        "cident_rl": {"rl": {"epochs": 1}},
        "entity_gru": {"captioner": {"name": "entity_gru", **_NETWORK}, "xe": {"epochs": 1}},
    },
    "datasets": {
        "mine": {
            "annotations": "data/captions.csv",
            "videos": "data/videos",
            "features": "tiny",
            "systems": ["xe", "cider_rl", "cident_rl", "entity_gru"],
            "seeds": [1],
            "shards": 2,
            "tagger": {"hidden": 8, "epochs": 2},
            "entailment": {"model": "./models/nli"},
        }
    },
}


def prepare(project):
    """Write the project's config, data and models. Nothing is built yet."""
    import timm
    import torch
    from safetensors.torch import save_file

    from tests.metrics.tiny_nli import save_tiny_nli
    from tests.metrics.tiny_siglip import save_tiny_siglip

    render_demo(project / "data", CLIPS)
    words = {word for clip in demo_clips(CLIPS) for word in " ".join(clip.captions).split()}
    save_tiny_nli(project / "models/nli", words=sorted(words))
    save_tiny_siglip(project / "models/siglip", sorted(words))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        backbone = timm.create_model(_BACKBONE["model"], num_classes=0)
    save_file(backbone.state_dict(), project / _BACKBONE["weights"])
    project.configure(**CONFIG)


def add_plugins(project):
    """Define the feature set `colours`, and `pausing`, a system that trains as cider_rl does."""
    shutil.copy(PLUGINS, project / "own.py")
    project.configure(
        features={"colours": {"backbone": "own:Colours"}},
        systems={"pausing": {"extends": "cider_rl", "rl": {"reward": "own:PausingCider"}}},
    )


def add_videos(project, count, split):
    """Add new clips, named new0, new1 and so on, each with a caption."""
    render_demo(project / "rendered", count, seed=1)
    with (project / "data/captions.csv").open("a") as captions:
        for number, video in enumerate(sorted((project / "rendered/videos").iterdir())):
            video.rename(project / f"data/videos/new{number}.mp4")
            print(f"new{number},a shape moves,{split}", file=captions)
