"""Entity mining: a video's entities are the nouns, verbs and adjectives of all its captions."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from tqdm import tqdm

from vidcap.corpus.clips import load_clips, references
from vidcap.entities.labels import Mined
from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.devices import choose_device
from vidcap.text.tokenize import ptb_tokens

Sentence = Sequence[str]
Miner = Callable[[Sequence[Sentence]], list[list[str]]]
BATCH_SENTENCES = 2000
PENN_TAGS = ("NN", "VB", "JJ")
C5_TAGS = ("NN", "NP0", "VB", "VD", "VH", "VV", "AJ")  # The same classes: modals (VM0) are out.
_STANZA_PROCESSORS = "tokenize,pos,lemma"


def mine_entities(
    clips: Path,
    output: Path,
    miner: Literal["stanza", "hanta"],
    stanza_folder: Path | None = None,
    device: str = "auto",
) -> None:
    """Mine one split. Only stanza uses the folder and the device."""
    if miner not in ("stanza", "hanta"):
        raise VidcapError(f'entities.miner is "{miner}". Use stanza or hanta.')
    split = load_clips(clips)
    captions = references(split)
    found: dict[str, set[str]] = {}
    if captions:
        tag: Miner = StanzaMiner(stanza_folder, device) if miner == "stanza" else HantaMiner()
        found = caption_entities((text for texts in captions.values() for text in texts), tag)
    entities = {
        video: sorted({entity for text in texts for entity in found[text]})
        for video, texts in captions.items()
    }
    Mined(entities, {clip.id: clip.group for clip in split}).save(output)


def caption_entities(captions: Iterable[str], miner: Miner) -> dict[str, set[str]]:
    """Each caption's entities. Captions that differ only in case or punctuation are tagged once."""
    sentences = {caption: _words(caption) for caption in set(captions)}
    # In order of length, so that a neural tagger pads little.
    distinct = sorted(set(sentences.values()) - {()}, key=lambda words: (len(words), words))
    lemmas: dict[tuple[str, ...], set[str]] = {(): set()}
    with tqdm(total=len(distinct), desc="Mining", unit=" captions", disable=None) as bar:
        for start in range(0, len(distinct), BATCH_SENTENCES):
            batch = distinct[start : start + BATCH_SENTENCES]
            for words, found in zip(batch, miner(batch), strict=True):
                lemmas[words] = {lemma.lower() for lemma in found if _is_word(lemma)}
            bar.update(len(batch))
    return {caption: lemmas[words] for caption, words in sentences.items()}


def _words(caption: str) -> tuple[str, ...]:
    # The tokenizer keeps brackets, as -lrb- and the like, which taggers take for nouns.
    return tuple(word for word in ptb_tokens(caption) if not word.startswith("-"))


def _is_word(lemma: str) -> bool:
    # MSR-VTT's captions have lost their apostrophes, and the stray "s" would be a common entity.
    return len(lemma) > 1 and lemma[0].isalnum()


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
