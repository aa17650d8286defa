"""Videos cut into pieces, and each piece's features as the pipeline would have made them."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import torch

from vidcap.bundle.records import Job, Piece, Request
from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.arrays import ARRAY_SUFFIXES
from vidcap.features.encoder import Encoded, VideoEncoder, encode_clips, shots_for
from vidcap.features.imported import read_feature_array
from vidcap.features.inputs import Clip
from vidcap.systems.system import ClipFeatures
from vidcap.video.faults import fault
from vidcap.video.reader import duration
from vidcap.video.source import BadVideoError, Frames, Source

SHORTEST_TAIL = 0.25  # Of an interval. A shorter last piece joins the one before it.
logger = logging.getLogger(__name__)


class FeatureReader:
    """A job's video is a video if any set has a backbone. If none has, it is an imported array."""

    def __init__(self, sets: Mapping[str, FeatureSettings], device: torch.device) -> None:
        self._settings = sets
        self._imported = [name for name, settings in sets.items() if not settings.backbone]
        self._encoders = {
            name: VideoEncoder(settings, device)
            for name, settings in sets.items()
            if settings.backbone
        }
        self._warned = False

    @property
    def reads_videos(self) -> bool:
        return bool(self._encoders)

    def read(
        self, jobs: Iterable[Job], request: Request, timed: bool
    ) -> Iterator[tuple[Piece, ClipFeatures | None]]:
        """Every piece in order, with its features or its error. `timed` measures whole videos."""
        if request.shots and not self.reads_videos:
            raise VidcapError("This bundle reads arrays, which show no shots. Use --every.")
        pieces: deque[Piece] = deque()  # The decoding thread runs ahead, and leaves them here.

        def clips() -> Iterator[Clip | BadVideoError]:
            for job in jobs:
                cut = chain(self._cut(job, request, timed), [None])
                for (piece, clip), following in pairwise(cut):  # type: ignore[misc]
                    if following is None or round(piece.end or math.inf, 3) > job.done:
                        pieces.append(replace(piece, last=following is None))
                        yield clip

        for result in encode_clips(self._encoders, clips()) if self.reads_videos else clips():
            piece, features = pieces.popleft(), None
            if isinstance(result, BadVideoError):
                piece = replace(piece, error=piece.error or result)
            else:
                try:
                    features = self._features(piece, request, result)
                except (VidcapError, OSError) as error:
                    piece = replace(piece, error=error)
            yield piece, features

    def _cut(
        self, job: Job, request: Request, timed: bool
    ) -> Iterator[tuple[Piece, Clip | BadVideoError]]:
        video, every, (start, end) = job.video, request.every, _range(job, request)
        try:
            self._arrays(job)
            if isinstance(video, Frames):
                if request.cuts or start is not None or end is not None:
                    raise VidcapError("Times and shots are for files. Give the frames you want.")
                yield Piece(job), video
            elif request.shots:
                lengths = {"longest": every, "shortest": min(1, every / 2)} if every else {}
                for shot in shots_for(self._encoders, video, start, end, **lengths):
                    if isinstance(shot, BadVideoError):
                        raise shot
                    yield Piece(job, shot.start, shot.end), shot
            elif every:
                first, last = self._span(job, video, request)
                count = max(1, math.ceil((last - first) / every - SHORTEST_TAIL))
                for span in pairwise(chain((first + n * every for n in range(count)), [last])):
                    yield Piece(job, *span), Source(video.name, video, "", *span)
            else:
                times = self._span(job, video, request) if timed else (start, end)
                yield Piece(job, *times), Source(video.name, video, "", start, end)
        except (VidcapError, OSError) as error:
            yield Piece(job, error=error), BadVideoError(video, str(error))

    def _span(self, job: Job, path: Path, request: Request) -> tuple[float, float]:
        """A header's length may be absent, or that of the sound."""
        start, end = _range(job, request)
        first, limit = start or 0.0, end or math.inf
        if self.reads_videos:
            rate = next(iter(self._encoders.values())).settings.fps  # For a folder of frames.
            last = duration(path, limit, rate)
        else:
            name = next(name for name in self._imported if name not in job.arrays)
            whole = self._settings[name].model_copy(update={"frames": None})
            last = min(len(read_feature_array(path, whole)[0]) / whole.fps, limit)
        if last <= first and (first or request.cuts):
            raise VidcapError(f"{path} ends at {last:.1f} s. Give an earlier start than {first} s.")
        return first, last

    def _features(self, piece: Piece, request: Request, result: Encoded | Clip) -> ClipFeatures:
        start, end = (piece.start, piece.end) if request.cuts else _range(piece.job, request)
        sets = {
            name: read_feature_array(file, self._settings[name], start, end)
            for name, file in self._arrays(piece.job).items()
        }
        found = None
        if isinstance(result, Encoded):
            sets, found = sets | result.sets, fault(result.frames)
        clip = ClipFeatures(str(piece.job.video), sets, found and f"the picture is {found}")
        self._warn_if_cut(clip, (piece.end or math.inf) - (piece.start or 0))
        return clip

    def _arrays(self, job: Job) -> dict[str, Path]:
        """The file of each imported set."""
        video, names = job.video, ", ".join(self._imported) or "none"
        if unknown := job.arrays.keys() - set(self._imported):
            raise VidcapError(
                f'The bundle has no imported features "{min(unknown)}". It has: {names}.'
            )
        is_array = isinstance(video, Path) and video.suffix.lower() in ARRAY_SUFFIXES
        if self.reads_videos and is_array:
            raise VidcapError(f"{video}: this bundle makes features from videos. Give the video.")
        missing = [name for name in self._imported if name not in job.arrays]
        files = dict(job.arrays)
        if not self.reads_videos:
            if not (is_array and isinstance(video, Path)):
                raise VidcapError(
                    f"{video}: this bundle was trained on imported features ({names}), so it "
                    f"can't read videos. Give a .npy file of features made in the same way, or "
                    "train a system on features that have a `backbone`."
                )
            if not missing:
                raise VidcapError(f"{video}: every feature set has another file. Leave one out.")
            files[missing.pop(0)] = video
        if missing:
            raise VidcapError(
                f'{video}: this bundle also reads the imported features "{missing[0]}". Give them '
                f"with --features {missing[0]}=FOLDER, or in Python with `features`."
            )
        return files

    def _warn_if_cut(self, clip: ClipFeatures, asked: float) -> None:
        for name, (rows, times) in clip.sets.items():
            settings = self._settings[name]
            seen = times[-1] + 1 / settings.fps
            full = settings.sampling == "first" and len(rows) == settings.frames
            if full and asked > seen + 1 / settings.fps and not self._warned:
                self._warned = True
                logger.warning(
                    "%s: this bundle reads only about the first %.0f s of a clip. For the rest of "
                    "a long video, give a time range, or use --every.",
                    clip.name,
                    seen,
                )


def _range(job: Job, request: Request) -> tuple[float | None, float | None]:
    return job.span or (request.start, request.end)
