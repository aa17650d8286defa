from vidcap.corpus.clips import Clip, Corpus
from vidcap.corpus.thinning import thinned


def test_only_training_clips_lose_captions_and_their_order_plays_no_part():
    def corpus(captions):
        splits = ["train"] * 20 + ["val", "test"]
        return Corpus(tuple(Clip(f"v{n}", "v", s, captions, "v") for n, s in enumerate(splits)))

    cut = thinned(corpus(("a", "b", "c")), 1)
    assert [len(clip.captions) for clip in cut.clips] == [1] * 20 + [3, 3]
    assert {clip.captions[0] for clip in cut.split("train")} == {"a", "b", "c"}
    assert thinned(corpus(("c", "b", "a")), 1).split("train") == cut.split("train")
