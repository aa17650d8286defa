"""Video captioning, from raw videos to a results table."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vidcap.bundle.captioner import VideoCaptioner

__version__ = "0.1.0"


def load(
    bundle: str | PathLike[str], device: str = "auto", trust_code: bool = False
) -> "VideoCaptioner":
    """Load a bundle's folder, as in `vidcap.load(bundle).caption(video)`.

    A bundle that names a user's own `module:Class` is refused unless `trust_code` is true.
    """
    from vidcap.bundle.captioner import VideoCaptioner  # Here, so that importing vidcap is quick.

    return VideoCaptioner(Path(bundle), device, trust_code)


def snakefile() -> str:
    """The workflow's Snakefile, for another workflow's `module`."""
    package = Path(__file__).parent
    # A wheel carries the workflow inside the package. A checkout has it at its root.
    folder = package / "pipeline" if (package / "pipeline").is_dir() else package.parents[1]
    return str(folder / "Snakefile")
