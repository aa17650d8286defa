"""Build a vocabulary from the training captions."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.config.text import TextSettings
from vidcap.corpus.clips import load_clips
from vidcap.text.vocabulary import Vocabulary


@script
def main(clips: Path, text: TextSettings, vocabulary: Path) -> None:
    captions = [caption for clip in load_clips(clips) for caption in clip.captions]
    Vocabulary.build(captions, text).save(vocabulary)
