"""Entity mining: a video's entities are the nouns, verbs and adjectives of all its captions."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

from tqdm import tqdm

from vidcap.corpus.clips import load_clips, references
from vidcap.entities.mined import Mined
from vidcap.entities.miners import HantaMiner, Sentence, StanzaMiner
from vidcap.errors import VidcapError
from vidcap.text.tokenize import ptb_tokens

Miner = Callable[[Sequence[Sentence]], list[list[str]]]
BATCH_SENTENCES = 2000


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
