"""Random sentences over so few words that n-grams of every order recur, also within one."""

import random

WORDS = ["a", "man", "woman", "dog", "is", "playing", "guitar", "the", "runs"]


def sentence(rng, words=WORDS, shortest=1):
    return rng.choices(words, [1 / (1 + i) for i in range(len(words))], k=rng.randint(shortest, 14))


def reference_sets(seed, videos=12, words=WORDS):
    rng = random.Random(seed)
    return {
        f"v{video}": [sentence(rng, words) for _ in range(rng.randint(1, 6))]
        for video in range(videos)
    }


def candidates(seed, references, count=60):
    """Ids and sentences: copies of references, empty ones, and some with unseen words."""
    rng = random.Random(seed)
    ids = rng.choices(list(references), k=count)
    made = [sentence(rng, [*WORDS[:3], "zebra", *WORDS[3:], "yak"], shortest=0) for _ in ids]
    made[:4] = [references[ids[0]][0], [], ["zebra"] * 6, ["a"]]
    return ids, made


def joined(sets):
    return {id: [" ".join(words) for words in sentences] for id, sentences in sets.items()}
