"""Fewer training captions, to measure what the others are worth."""

from dataclasses import replace

from vidcap.corpus.clips import Clip, Corpus
from vidcap.corpus.splits import position


def thinned(corpus: Corpus, most: int) -> Corpus:
    """Keep `most` captions of each training clip: by a hash, as files often list them sorted."""

    def thin(clip: Clip) -> Clip:
        shuffled = sorted(clip.captions, key=lambda caption: position(caption, clip.id))
        return replace(clip, captions=tuple(shuffled[:most]))

    clips = tuple(thin(clip) if clip.split == "train" else clip for clip in corpus.clips)
    return replace(corpus, clips=clips)
