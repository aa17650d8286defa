"""Part-of-speech taggers that find the lemmas of a sentence's nouns, verbs and adjectives."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.devices import choose_device

Sentence = Sequence[str]
PENN_TAGS = ("NN", "VB", "JJ")
C5_TAGS = ("NN", "NP0", "VB", "VD", "VH", "VV", "AJ")  # The same classes: modals (VM0) are out.
_STANZA_PROCESSORS = "tokenize,pos,lemma"


class StanzaMiner:
    """stanza's English models, from a folder. It never downloads."""

    def __init__(self, folder: Path | None, device: str = "auto") -> None:
        way_out = (
            "Set entities.stanza_folder to a folder that stanza.download has filled, or set "
            "entities.miner to hanta."
        )
        if folder is None:
            raise VidcapError(f"The stanza miner was given no models. {way_out}")
        if not (folder / "resources.json").is_file():
            raise VidcapError(f"{folder} has no resources.json, so no stanza models. {way_out}")
        import stanza

        chosen = choose_device(device)
        try:
            self._pipeline = stanza.Pipeline(
                "en",
                dir=str(folder),
                processors=_STANZA_PROCESSORS,
                tokenize_pretokenized=True,
                download_method=None,
                device=str(chosen),
                logging_level="ERROR",
            )
        except Exception as error:  # stanza's errors have no common class.
            raise VidcapError(f"{folder}: stanza cannot load it ({error}). {way_out}") from error

    def __call__(self, sentences: Sequence[Sentence]) -> list[list[str]]:
        document = self._pipeline([list(sentence) for sentence in sentences])
        return [
            [word.lemma or word.text for word in tagged.words if word.xpos.startswith(PENN_TAGS)]
            for tagged in document.sentences
        ]


class HantaMiner:
    """HanTa, whose English model comes with its package."""

    def __init__(self) -> None:
        import HanTa
        from HanTa.HanoverTagger import HanoverTagger

        # By its full path, or HanTa would prefer a file of that name in the working directory.
        self._tagger = HanoverTagger(str(Path(HanTa.__file__).with_name("morphmodel_en.pgz")))
        # Most of HanTa's time goes into splitting words into morphemes, which needs no context.
        self._tagger.analyze_forward = cache(self._tagger.analyze_forward)
        self._analyze = cache(self._tagger.analyze)

    def __call__(self, sentences: Sequence[Sentence]) -> list[list[str]]:
        return [self._lemmas(sentence) for sentence in sentences]

    def _lemmas(self, sentence: Sentence) -> list[str]:
        tagged = zip(sentence, self._tagger.tag_sent(sentence, taglevel=0), strict=True)
        return [self._analyze(word, tag)[0] for word, tag in tagged if tag.startswith(C5_TAGS)]


def download_stanza(folder: Path) -> None:
    """Fetch the English models. `folder` appears once all of them have arrived."""
    import stanza

    with atomic_path(folder) as scratch:
        try:
            stanza.download("en", model_dir=str(scratch), processors=_STANZA_PROCESSORS)
        except Exception as error:
            raise VidcapError(
                f"{folder}: stanza's English models could not be downloaded ({error}). Rerun with "
                "a network, set entities.stanza_folder to a copy, or set entities.miner to hanta."
            ) from error
