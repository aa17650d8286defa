"""Video captioning, from raw videos to a results table."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vidcap.captioning.captioner import VideoCaptioner
    from vidcap.library.search import Hit

__version__ = "0.2.0"


def load(
    bundle: str | PathLike[str],
    device: str = "auto",
    trust_code: bool = False,
    *,
    prompt: str | None = None,
    style: str | None = None,
    frames: int | None = None,
    camera: bool = False,
    prefix: str | None = None,
    url: str | None = None,
    concurrency: int | None = None,
    max_tokens: int | None = None,
    speech: bool = False,
    whisper: str | None = None,
    screen_text: bool = False,
) -> "VideoCaptioner":
    """Load a bundle's folder, `pretrained[:ORG/NAME]` or `served:MODEL`, to `.caption` with.

    A bundle that names a user's own `module:Class` is refused unless `trust_code` is true. Only an
    untuned model takes a `prompt`, a number of `frames`, or a `style`: "short" or "detailed".
    Any takes the style "summary", and a `prefix`, such as a trigger word, for every caption.
    A served model needs its server's `url`, and any key in the variable VIDCAP_API_KEY.
    `speech` and `screen_text` add those keys to the records of `.stream`, and an untuned model
    is told what is said.
    With `camera`, its movement is measured, and a caption ends by saying it.
    """
    from vidcap.captioning.captioner import VideoCaptioner  # Here, so that `import` is quick.
    from vidcap.captioning.names import named
    from vidcap.captioning.records import SUMMARY, Request

    server = {"url": url, "concurrency": concurrency, "max_tokens": max_tokens}
    loader = named(bundle, trust_code, prompt=prompt, style=style, frames=frames, **server)
    request = Request(
        prefix=prefix,
        summary=style == SUMMARY,
        speech=speech,
        whisper=whisper,
        screen_text=screen_text,
        camera=camera,
    )
    return VideoCaptioner(loader.load(device), request, device)


def search(records: str | PathLike[str], query: str, n: int = 10) -> "list[Hit]":
    """The `n` pieces that best fit something seen, said or written: records, each with a `score`.

    `records` is a file from `vidcap caption --jsonl`, or a library's table.
    """
    from vidcap.library.search import opened

    return opened(Path(records).expanduser().absolute()).search(query, n)


def snakefile() -> str:
    """The workflow's Snakefile, for another workflow's `module`."""
    package = Path(__file__).parent
    # A wheel carries the workflow inside the package. A checkout has it at its root.
    folder = package / "pipeline" if (package / "pipeline").is_dir() else package.parents[1]
    return str(folder / "Snakefile")
