"""New captions from old: the start of one and the end of another.

CIDEr-D would reward any heap of likely words, so a splice has to keep two rules. Every three
words in a row, counting the caption's two ends as words, were written by a person. And no word is
used more often than in one of the two parents, which rules out "a man is driving a car is shown".
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

Words = tuple[str, ...]
_EDGE = ("", "")


class Splicer:
    def __init__(self, written: Iterable[Words]) -> None:
        self._followers: dict[Words, set[str]] = defaultdict(set)
        for caption in written:
            padded = _EDGE + caption + _EDGE
            for place in range(len(padded) - 2):
                self._followers[padded[place : place + 2]].add(padded[place + 2])

    def splices(self, parents: Sequence[Words]) -> list[Words]:
        counts = {parent: Counter(parent) for parent in parents}
        # Each tail of each parent, under its first word, with its second. One tail is empty.
        tails: dict[str, list[tuple[str, Words, Words]]] = defaultdict(list)
        for parent in parents:
            for cut in range(1, len(parent) + 1):
                first, second = (parent[cut:] + _EDGE)[:2]
                tails[first].append((second, parent[cut:], parent))

        found = set()
        for parent in parents:
            for cut in range(1, len(parent) + 1):
                head = parent[:cut]
                for first in self._followers[(_EDGE + head)[-2:]] & tails.keys():
                    seconds = self._followers[head[-1], first]
                    for second, tail, other in tails[first]:
                        if second in seconds and (new := head + tail) not in found:
                            ours, theirs = counts[parent], counts[other]
                            repeated = set(head).intersection(tail)
                            if all(new.count(w) <= max(ours[w], theirs[w]) for w in repeated):
                                found.add(new)
        return sorted(found)
