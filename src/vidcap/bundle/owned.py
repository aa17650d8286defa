"""What a bundle's owner has edited or added, which outlasts its rebuilding."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path

from vidcap.bundle.manifest import CARD, MANIFEST, read_manifest
from vidcap.errors import VidcapError
from vidcap.files.digests import digest, file_digest

logger = logging.getLogger(__name__)
_SEAL = "\n<!-- Edit this card freely: a rebuild will keep it. As written: "


def checked_files(bundle: Path) -> set[Path]:
    """Those that must stay as vidcap wrote them. All others are the owner's to change."""
    with suppress(VidcapError):
        return {bundle / name for name in (MANIFEST, *read_manifest(bundle).files)}
    return {bundle / MANIFEST}


def carry_over(old: Path, new: Path, card: str, unedited: str | None = None) -> None:
    """Give `new` the owner's files in `old`, and the card: beside theirs, if they have edited one.

    `unedited` is the digest that the old card was written with, for one that has no seal.
    """
    for file in set(old.rglob("*")) - checked_files(old):
        place = new / file.relative_to(old)
        if (file.is_dir() and not file.is_symlink()) or place.exists():
            continue
        if not (file.match("README*.md") and (_is_sealed(file) or file_digest(file) == unedited)):
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, place, follow_symlinks=False)

    path = new / CARD
    while path.exists():
        if digest(card).encode() in path.read_bytes():  # They edited this very card.
            return
        path = path.with_suffix(".new.md")
    path.write_bytes(_sealed(card))
    if path.name != CARD:
        logger.warning(
            "%s is yours, so it was kept. It describes an earlier bundle: update it from %s, which "
            "lies beside it.",
            old / CARD,
            path.name,
        )


def _sealed(card: str) -> bytes:
    return f"{card}{_SEAL}{digest(card)} -->\n".encode()


def _is_sealed(file: Path) -> bool:
    content = file.read_bytes()
    return content == _sealed(content.decode(errors="replace").rpartition(_SEAL)[0])
