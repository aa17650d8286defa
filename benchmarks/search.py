"""How well and how quickly search finds a piece.

    python -m benchmarks.search recall RECORDS SPLIT [QUERIES]
    python -m benchmarks.search speed [PIECES]

`recall` takes records of clips of msrvtt800, as `vidcap search` does. The first QUERIES of
people's captions of each clip in SPLIT are looked for among all of the records, by search and by
SigLIP's mean of 4 frames alone.

`speed` times queries, their encoding included, over an index of random vectors and of words with
Zipf's frequencies. What the vectors hold makes no difference to the time.
"""

import json
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import peak_megabytes, real_data
from vidcap.captioning.embedding import unpacked
from vidcap.captioning.pretrained import GROUNDING
from vidcap.features.text import for_search
from vidcap.library.index import Index, record_lines
from vidcap.library.search import Library

WORDS = 20_000


def recall(file: str, split: str, queries: str = "20") -> None:
    if not (data := real_data()):
        sys.exit("This needs the real captions. Set VIDCAP_TEST_DATA.")
    info = json.loads((data / "msrvtt800/videodatainfo.json").read_bytes())
    records = [json.loads(line) for line in record_lines(Path(file))]
    ids = [Path(record["path"]).stem for record in records]
    models, vectors = zip(*(unpacked(record["embedding"]) for record in records), strict=True)
    seen = np.stack([np.frombuffer(each[0], np.int8) for each in vectors]).astype(np.float32)
    seen /= np.linalg.norm(seen, axis=1, keepdims=True)
    library, found = Library(file), []
    wanted = {each["video_id"] for each in info["videos"] if each["split"] == split}
    for id in sorted(wanted.intersection(ids)):
        texts = [each["caption"] for each in info["sentences"] if each["video_id"] == id]
        texts = texts[: int(queries)]
        alone = [ids[best] for best in (for_search(models[0])(texts) @ seen.T).argmax(1)]
        fused = [Path(str(library.search(text, 1)[0]["path"])).stem for text in texts]
        found.append([100 * each.count(id) / len(texts) for each in (alone, fused)])
    (siglip, ours), gains = np.mean(found, 0), np.diff(found)
    print(f"R@1 of {len(found)} clips among {len(ids)}: SigLIP {siglip:.1f}, search {ours:.1f}")
    print(f"standard error of the difference: {gains.std(ddof=1) / len(gains) ** 0.5:.1f}")


def speed(pieces: str = "1000000") -> None:
    rng, count = np.random.default_rng(0), int(pieces)
    chances = 1 / np.arange(1, WORDS + 1)
    names = np.array([f"w{number}" for number in range(WORDS)], object)

    def texts(count: int, length: int) -> list[str]:
        return list(map(" ".join, rng.choice(names, (count, length), p=chances / chances.sum())))

    with tempfile.TemporaryDirectory() as folder:
        (records := Path(folder, "records.jsonl")).touch()
        (index := Index(records)).follow()
        with sqlite3.connect(index.path) as db:
            db.executemany(
                "INSERT INTO pieces VALUES (NULL, NULL, ?, randomblob(768), randomblob(384), ?)",
                ((GROUNDING, json.dumps({"caption": each})) for each in texts(count, 10)),
            )
            db.execute("INSERT INTO moments SELECT id, randomblob(4 * 768) FROM pieces")
            db.executemany("INSERT INTO words VALUES (?, '', '')", zip(texts(count, 10)))
        library, began = Library(records), time.process_time()
        library.search("w0")
        print(f"loading the models and the vectors: {time.process_time() - began:.1f} s of CPU")
        times = []
        for query in texts(20, 6):
            began, busy = time.perf_counter(), time.process_time()
            library.search(query)
            times.append([time.perf_counter() - began, time.process_time() - busy])
    print(f"{count:,} pieces, {torch.get_num_threads()} threads, {peak_megabytes():.0f} MB")
    for name, own in zip(("on the clock", "of CPU"), np.transpose(times), strict=True):
        print(f"seconds {name}: median {np.median(own):.3f}, longest {own.max():.3f}")


if __name__ == "__main__":
    (recall if sys.argv[1] == "recall" else speed)(*sys.argv[2:])
