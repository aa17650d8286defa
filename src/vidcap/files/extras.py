"""The optional libraries that read speech and text on the screen, and that ask served models."""

import os
from importlib.util import find_spec

from vidcap.errors import VidcapError

_MODULES = {
    "speech": ("onnxruntime", "silero_vad"),
    "ocr": ("onnxruntime", "rapidocr"),
    "served": ("openai", "platformdirs"),
}


def require(extra: str) -> None:
    """Call it before importing them."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or ONNX Runtime reports to its makers.
    if missing := [module for module in _MODULES[extra] if not find_spec(module)]:
        raise VidcapError(
            f'{missing[0]} is not installed. Run `pip install ".[{extra}]"` in vidcap\'s folder.'
        )
