"""Captioning through a server that takes a second an answer, 16 at once, beside that rate.

The server is a stand-in on loopback, in this process. The clips are real, and each is decoded,
scaled and encoded, from the first request's preparation to the last record.
"""

import os
import tempfile
import threading
import time
from unittest.mock import patch

import vidcap
from benchmarks.measure import Row, real_data
from tests.server import Server, completion

SECONDS, AT_ONCE, CLIPS = 1.0, 16, 320


def run() -> list[Row]:
    if (data := real_data()) is None:
        print("served is left out: it needs msrvtt800 in VIDCAP_TEST_DATA.")
        return []
    videos, places = sorted(data.glob("msrvtt800/videos/*"))[:CLIPS], threading.Semaphore(AT_ONCE)

    def reply(body: object) -> object:
        with places:
            time.sleep(SECONDS)
        return completion()

    with (
        Server(reply) as server,
        tempfile.TemporaryDirectory() as cache,
        patch.dict(os.environ, XDG_CACHE_HOME=cache),
    ):
        captioner = vidcap.load("served:any", url=server.url)
        start, cpu = time.perf_counter(), time.process_time()
        count = sum(record["caption"] is not None for record in captioner.stream(videos))
        rate, cpu = count / (time.perf_counter() - start), time.process_time() - cpu
    note = f"{count} clips of MSR-VTT, 8 frames each; {1000 * cpu / count:.0f} ms of CPU a clip"
    return [Row("served", rate, AT_ONCE / SECONDS, "videos/s", note=note)]
