"""What a training shows while it runs: its progress, its history and TensorBoard's events."""

import logging
import sys
import time
from collections.abc import Mapping, Sequence

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from tqdm import tqdm

from vidcap.files.atomic import remove
from vidcap.files.formats import write_tsv
from vidcap.loop.run import Run

logger = logging.getLogger(__name__)
LOG_SECONDS = 30


class Progress:
    def __init__(self, run: Run, epochs: int) -> None:
        """The history and the events take the place of any from an earlier attempt."""
        remove(run.history)
        remove(run.tensorboard)
        run.tensorboard.mkdir(parents=True)
        self._table = run.history
        self._events = run.tensorboard / f"events.out.tfevents.{time.time_ns()}"
        self._written = 0
        self._append(Event(wall_time=time.time(), file_version="brain.Event:2"))
        self._epochs = epochs
        self._logged = time.monotonic()
        self._on_terminal = sys.stderr.isatty()
        self._bar = tqdm(
            total=epochs,
            bar_format="{percentage:3.0f}%|{bar}| {desc}",
            disable=not self._on_terminal,
        )

    def show(self, epochs: float, seconds: float, latest: Mapping[str, float]) -> None:
        """A bar on a terminal, else a line now and then. `epochs` have taken `seconds`."""
        if not epochs or (not self._on_terminal and time.monotonic() - self._logged < LOG_SECONDS):
            return
        left = tqdm.format_interval(seconds / epochs * (self._epochs - epochs))
        figures = "".join(f", {name} {value:.4g}" for name, value in latest.items())
        text = f"epoch {epochs:.1f} of {self._epochs}{figures}, at most {left} left"
        if self._on_terminal:
            self._bar.set_description_str(text, refresh=False)
            self._bar.update(min(epochs, self._epochs) - self._bar.n)
        else:
            logger.info(text)
            self._logged = time.monotonic()

    def record(self, history: Sequence[Mapping[str, float]]) -> None:
        if not history:
            return
        columns = list(dict.fromkeys(name for row in history for name in row))
        rounded = [{name: round(value, 6) for name, value in row.items()} for row in history]
        write_tsv(self._table, columns, rounded)
        for row in history[self._written :]:
            event = Event(wall_time=time.time(), step=int(row["steps"]))
            for name in sorted(row.keys() - {"steps"}):
                event.summary.value.add(tag=name, simple_value=row[name])
            self._append(event)
        self._written = len(history)

    def close(self) -> None:
        self._bar.close()

    def _append(self, event: Event) -> None:
        with self._events.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())
