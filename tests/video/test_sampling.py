from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from vidcap.video.sampling import Shown, choose, on_screen, pick, ticks, windows


@given(
    gaps=st.lists(st.integers(1, 150), min_size=1, max_size=40),  # Hundredths of a second.
    period=st.integers(1, 100),
    start=st.integers(0, 500),
    length=st.none() | st.integers(1, 500),
)
def test_sampler_equals_looking_at_the_screen(gaps, period, start, length):
    screen = [index for index, gap in enumerate(gaps) for _ in range(gap)]
    times = accumulate(gaps, initial=0)
    frames = [Shown(t / 100, gap / 100, i) for i, (gap, t) in enumerate(zip(gaps, times))]  # noqa: B905
    end = length and start + length
    sampled = on_screen(frames, ticks(100 / period, start / 100, end and end / 100))
    assert list(sampled) == screen[start:end:period]


@given(st.integers(1, 300), st.integers(1, 60))
def test_chosen_frames(count, most):
    assert choose(count, None, "even") == list(range(count))
    assert choose(count, most, "first") == list(range(count))[:most]
    even = choose(count, most, "even")
    assert len(set(even)) == min(count, most)
    assert abs(even[0] - (count - 1 - even[-1])) <= 1
    assert all(abs(b - a - count / len(even)) < 1 for a, b in pairwise(even))
    items = iter(range(count + 1))
    assert list(pick(items, even)) == even
    assert next(items) == even[-1] + 1


@given(st.integers(1, 100), st.integers(1, 20), st.integers(1, 20))
def test_windows(count, size, stride):
    runs = list(windows(range(count), size, stride))
    if count < size:
        assert runs == [((count - 1) / 2, [index % count for index in range(size)])]
    else:
        starts = sorted({*range(0, count - size + 1, stride), count - size})
        assert runs == [(s + (size - 1) / 2, list(range(s, s + size))) for s in starts]
