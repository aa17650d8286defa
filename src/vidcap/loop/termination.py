"""SIGTERM, put off until training is in a state that can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self


class Terminated(SystemExit):
    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class Termination:
    """Within this context, SIGTERM takes effect only at `check` and inside `at_once`."""

    def __init__(self) -> None:
        self._requested = self._at_once = False
        self._has_signals = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> Self:
        if self._has_signals:
            self._previous = signal.signal(signal.SIGTERM, self._handle)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._has_signals:
            signal.signal(signal.SIGTERM, self._previous)
        if error_type is None:
            self.check()

    def check(self) -> None:
        if self._requested:
            raise Terminated

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For work that changes nothing, and may last longer than a scheduler will wait."""
        self._at_once = True
        try:
            self.check()
            yield
        finally:
            self._at_once = False

    def _handle(self, *_: object) -> None:
        self._requested = True
        if self._at_once:
            self._at_once = False  # A second signal must not break into the save.
            raise Terminated
