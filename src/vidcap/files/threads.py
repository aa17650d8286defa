"""Reading on other threads, in order. FFmpeg and PyTorch let go of Python's lock as they work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Part = TypeVar("Part")


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The next one is made while this one is used. None of them is None."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def side_by_side(
    parts: Callable[[Item], Iterator[Part]], items: Iterable[Item], threads: int, head_start: int
) -> Iterator[tuple[Item, Iterator[Part]]]:
    """Each item with its parts, of which `head_start` are made while earlier items are read."""

    def begin(item: Item) -> Iterator[Part]:
        rest = parts(item)
        return chain(list(islice(rest, head_start)), rest)

    def finish(begun: Future[Iterator[Part]]) -> Iterator[Part]:
        yield from begun.result()

    if threads == 1:
        yield from ((item, parts(item)) for item in items)
        return
    with ThreadPoolExecutor(threads) as pool:
        started: deque[tuple[Item, Iterator[Part]]] = deque()
        for item in items:
            started.append((item, finish(pool.submit(begin, item))))
            if len(started) > threads:
                yield started.popleft()
        yield from started
