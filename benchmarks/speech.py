"""Speech with known words and times: Piper's voices over real clips, and over real music.

    python -m benchmarks.speech [WHISPER]

The sound has six channels, starts 2 s late, and has a gap. The pieces are cut every 5 s, wherever
that falls in a sentence. A word belongs to the piece that holds its middle.
"""

import re
import sys
import tempfile
import time
from collections.abc import Iterator
from difflib import SequenceMatcher
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from scipy.signal import resample_poly

from benchmarks.measure import real_data
from vidcap.captioning.speech import WHISPER, Speech
from vidcap.files.extras import require
from vidcap.text.words import Word
from vidcap.video.reader import sample_frames
from vidcap.video.sound import RATE, Samples, sound

PIECE, LATE, MUSIC, BELOW = 5, 2, "sound/video24.mp4", 15  # The music is so many dB quieter.
VOICES = ("john", "ljspeech")
TEXT = """
Good morning and welcome back to the kitchen, where we are making a simple loaf of bread.
The ratio of flour to water matters more than the kind of oven that you own.
Let the dough rest under a damp cloth until it has doubled in size.
The harbor was closed last night after a storm pushed several boats onto the rocks.
Engineers expect the bridge to open again before the end of the winter.
She passes to the left, the defender slips, and the ball is in the back of the net.
Nobody in the stadium thought that the visitors could recover from such a start.
A glacier moves because the ice at its base bends under the weight above it.
When the pressure falls, the liquid boils at a much lower temperature.
Remove the cover with a small screwdriver, and keep the screws in a cup.
If the light is still blinking, hold the button down and wait for the tone.
My grandmother kept bees behind the orchard, and sold the honey at the market.
We walked along the river until the path disappeared into the forest.
The committee will publish its report once every witness has been heard.
Prices rose faster than wages, so most families had less to spend on travel.
This camera is lighter than the old model, but its battery is rather weak.
The violin enters quietly, and the rest of the orchestra follows a moment later.
Penguins huddle together to keep warm, and take turns on the outside of the group.
Please remember to fasten your seat belt and switch off your telephone.
Thank you for listening, and next week we will look at the history of maps.
"""


def spoken(sentences: list[str]) -> tuple[Samples, list[Word]]:
    """Each word's time is its middle, from the lengths that the voice gave its phonemes."""
    require("speech")
    from piper import PiperVoice, SynthesisConfig

    voices = []
    for name in VOICES:
        file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        files = [hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json")]
        voices.append(PiperVoice.load(*files, include_alignments=True))
    parts, words = list[Samples](), list[Word]()
    for number, sentence in enumerate(sentences):
        voice, texts = voices[number // 2 % len(voices)], sentence.split()
        each = [voice.phonemes_to_ids([*voice.phonemize(text)[0], " "]) for text in texts]
        inner = [ids[2:-1] for ids in each]  # Without the marks of a start and an end.
        ids = [*each[0][:2], *(id for own in inner for id in own), each[0][-1]]
        steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
        audio, lengths = voice.phoneme_ids_to_audio(ids, steady, include_alignments=True)
        clock = np.cumsum([0, *lengths]) / voice.config.sample_rate + sum(map(len, parts)) / RATE
        firsts = np.cumsum([2, *map(len, inner)])
        middles = (clock[firsts[:-1]] + clock[firsts[1:] - 2]) / 2
        words += map(Word, middles.tolist(), texts)
        pause = np.zeros(RATE * (6 if number % 5 == 4 else 1) // 2, np.float32)
        parts += [resample_poly(audio, RATE, voice.config.sample_rate), pause]
    return np.concatenate(parts), words


def write(path: Path, clips: list[Path], voice: Samples, music: Samples, gap: range) -> None:
    """The voice is in the centre channel, and the music left and right."""
    music = np.resize(music, len(voice)) * voice.std() / music.std() / 10 ** (BELOW / 20)
    channels = np.stack([music * 0.7, music * 0.7, voice, *[0 * voice] * 3]).astype(np.float32)
    pictures = (
        painter.rgb(frame)
        for clip in clips
        for painter, frame in sample_frames(clip, 1, None, None, lambda each: each.capped(224))
    )
    with av.open(str(path), "w") as file:
        video = file.add_stream("libx264", 1, width=298, height=224)
        audio = file.add_stream("flac", RATE, layout="5.1")
        for _ in range(LATE + len(voice) // RATE + 1):
            file.mux(video.encode(av.VideoFrame.from_ndarray(next(pictures), "rgb24")))
        file.mux(video.encode())
        frame = av.AudioFrame.from_ndarray(channels, "fltp", "5.1")
        frame.sample_rate, frame.pts, frame.time_base = RATE, LATE * RATE, Fraction(1, RATE)
        packets = [*audio.encode(frame), *audio.encode()]
        file.mux([each for each in packets if (each.pts or 0) - LATE * RATE not in gap])


def errors(said: list[str], heard: list[str]) -> int:
    """The edit distance."""
    row = list(range(len(heard) + 1))
    for word in said:
        above, row = row, [row[0] + 1]
        for n, other in enumerate(heard):
            row.append(min(above[n] + (word != other), above[n + 1] + 1, row[n] + 1))
    return row[-1]


def _plain(text: str) -> Iterator[str]:
    return iter(re.findall(r"[\w']+", text.lower()))


def main(whisper: str = WHISPER) -> None:
    if not (data := real_data()):
        sys.exit("This needs the real clips. Set VIDCAP_TEST_DATA.")
    voice, words = spoken(TEXT.strip().splitlines())
    after = round(max(zip(np.diff([w.time for w in words]), words, strict=False))[1].time * RATE)
    clips = sorted((data / "msrvtt800/videos").iterdir())
    speech = Speech(whisper, "cpu")
    assert speech.whisper  # Loading is not timed.
    with tempfile.TemporaryDirectory() as folder:
        music, gap = np.concatenate([*sound(data / MUSIC)]), range(after + RATE, after + 2 * RATE)
        write(path := Path(folder, "talk.mkv"), clips, voice, music, gap)
        length, began, busy = LATE + len(voice) / RATE, time.perf_counter(), time.process_time()
        speech.begin(path)
        pieces = [speech.until(end) for end in range(PIECE, int(length) + 2 * PIECE, PIECE)]
        took, busy = time.perf_counter() - began, time.process_time() - busy
    said = [next(_plain(word.text)) for word in words]
    heard, places = zip(*((w, n) for n, t in enumerate(pieces) for w in _plain(t)), strict=True)
    right = [
        places[b + n] == (LATE + words[a + n].time) // PIECE
        for a, b, size in SequenceMatcher(None, said, heard, autojunk=False).get_matching_blocks()
        for n in range(size)
    ]
    print(*pieces, sep="\n")
    print(f"{whisper}, {len(said)} words in {length:.0f} s, {torch.get_num_threads()} threads")
    print(f"word errors: {errors(said, list(heard)) / len(said):.1%}")
    print(f"of the words heard rightly, in the right piece: {np.mean(right):.1%}")
    print(f"times real time: {length / took:.1f} ({busy:.0f} s of CPU)")


if __name__ == "__main__":
    main(*sys.argv[1:])
