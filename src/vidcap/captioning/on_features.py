"""A `System` as a describer: it gets each clip's features as the workflow would have made them."""

import copy
import logging
import math
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from vidcap.captioning.cut import unreadable
from vidcap.captioning.describer import Clip, Describer, if_blank
from vidcap.captioning.embedding import packed
from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.features.arrays import ARRAY_SUFFIXES
from vidcap.features.encoder import Encoded, VideoEncoder, decoders, encode_clips
from vidcap.features.imported import read_feature_array
from vidcap.files.devices import choose_device
from vidcap.files.threads import ahead, side_by_side
from vidcap.systems.system import ClipFeatures, Description, System
from vidcap.video.faults import fault
from vidcap.video.reader import duration
from vidcap.video.shots import Shot
from vidcap.video.source import BadVideoError, Frames, Source

logger = logging.getLogger(__name__)
Seen = ClipFeatures | Description | VidcapError  # Only the first is for the system.


class SystemDescriber(Describer):
    """A clip's video is a video if any set has a backbone. If none has, it is an imported array."""

    def __init__(
        self,
        system: System,
        sets: Mapping[str, FeatureSettings],
        decoding: DecodingSettings,
        device: str,
        grounding: str | None = None,  # The set from SigLIP, which records keep for search.
        aside: Collection[str] = (),  # The last sets, which no caption may depend on.
    ) -> None:
        self.system, self.sets, self.decoding, on = system, sets, decoding, choose_device(device)
        self._imported = [name for name, each in sets.items() if not each.backbone]
        self._encoders = {name: VideoEncoder(s, on) for name, s in sets.items() if s.backbone}
        self._warned, self._grounding = False, grounding
        self.reads_videos = bool(self._encoders)
        self._on_gpu, self.decoders = on.type != "cpu", decoders(on)
        self.batch_size = 32 if self._on_gpu else 8  # On a CPU, 16 are no faster.
        read = [each for name, each in sets.items() if name not in aside]
        self.span = max([self.span, *map(_seen_seconds, read)])
        if stills := [s for s in read if s.backbone and not s.backbone.streams]:
            self.keeps = max(s.fps for s in stills), max(s.short_side for s in stills)

    def describe(self, clips: Sequence[Clip]) -> list[Description | VidcapError]:
        return self._describe(list(self.features(clips)))

    def describe_all(
        self, batches: Iterable[Sequence[Clip]]
    ) -> Generator[list[Description | VidcapError]]:
        """While a GPU looks at one batch and writes another's captions, the CPU decodes a third."""
        begun = side_by_side(self.features, batches, 1 + self._on_gpu, self.batch_size)
        seen = (list(features) for _, features in begun)
        yield from map(self._describe, ahead(seen) if self._on_gpu else seen)

    def length(self, clip: Clip) -> float:
        arrays = self._arrays(clip)
        for encoder in self._encoders.values():  # A folder of frames is at the first one's rate.
            return duration(clip.video, clip.end, encoder.settings.fps)
        (name,) = arrays.keys() - clip.arrays.keys()
        whole = self.sets[name].model_copy(update={"frames": None})
        seconds = len(read_feature_array(arrays[name], whole)[0]) / whole.fps
        return min(seconds, clip.end or math.inf)

    def with_decoding(self, **changes: object) -> Self:
        other = copy.copy(self)
        other.decoding = self.decoding.model_copy(update=changes)
        return other

    def features(self, clips: Sequence[Clip]) -> Iterator[Seen]:
        encoded = encode_clips(self._encoders, map(_to_encode, clips)) if self._encoders else None
        for clip in clips:
            result = next(encoded) if encoded else None
            try:
                yield self._joined(clip, result)
            except VidcapError as error:
                yield error

    def _describe(self, batch: list[Seen]) -> list[Description | VidcapError]:
        good = [each for each in batch if isinstance(each, ClipFeatures)]
        try:
            found = iter(self.system.describe(good, self.decoding) if good else ())
        except VidcapError as error:  # Such as one array of the wrong width. Find which.
            return [self._describe([each])[0] for each in batch] if batch[1:] else [error]
        return [
            replace(
                said := next(found),
                doubt=each.defect or said.doubt,
                embedding=self._embedding(each),
            )
            if isinstance(each, ClipFeatures)
            else each
            for each in batch
        ]

    def _embedding(self, clip: ClipFeatures) -> str | None:
        if not self._grounding:
            return None
        model = getattr(self.sets[self._grounding].backbone, "model", "")
        return packed(model, clip.sets[self._grounding][0])

    def _joined(self, clip: Clip, encoded: Encoded | BadVideoError | None) -> Seen:
        sets, defect = {}, None
        for name, file in self._arrays(clip).items():
            try:
                sets[name] = read_feature_array(file, self.sets[name], clip.start, clip.end)
            except OSError as error:
                raise unreadable(file, error) from error
        if isinstance(encoded, BadVideoError):
            raise encoded
        if encoded:
            if blank := if_blank(encoded.frames):
                return blank
            sets, defect = sets | encoded.sets, fault(encoded.frames)
        features = ClipFeatures(
            str(clip.video),
            sets,
            defect and f"the picture is {defect}",
            clip.text.get("speech", ""),
        )
        self._warn_if_cut(clip, features)
        return features

    def _arrays(self, clip: Clip) -> dict[str, Path]:
        """The file of each imported set."""
        video, names = clip.video, ", ".join(self._imported) or "none"
        if unknown := clip.arrays.keys() - set(self._imported):
            raise VidcapError(
                f'The bundle has no imported features "{min(unknown)}". It has: {names}.'
            )
        is_array = isinstance(video, Path) and video.suffix.lower() in ARRAY_SUFFIXES
        if self.reads_videos and is_array:
            raise VidcapError(f"{video}: this bundle makes features from videos. Give the video.")
        missing = [name for name in self._imported if name not in clip.arrays]
        files = dict(clip.arrays)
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

    def _warn_if_cut(self, clip: Clip, features: ClipFeatures) -> None:
        for name, (rows, times) in features.sets.items():
            settings = self.sets[name]
            if self._warned or settings.sampling != "first" or len(rows) != settings.frames:
                continue
            seen = times[-1] + 1 / settings.fps
            if self.length(clip) - (clip.start or 0) > seen + 1 / settings.fps:
                self._warned = True
                logger.warning(
                    "%s: this bundle reads only about the first %.0f s of a clip. For the rest of "
                    "a long video, give a time range, or use --every.",
                    clip.video,
                    seen,
                )


def _seen_seconds(settings: FeatureSettings) -> float:
    """Frames that are spread over a clip stand for ten seconds each."""
    return (settings.frames or math.inf) * (
        1 / settings.fps if settings.sampling == "first" else 10
    )


def _to_encode(clip: Clip) -> Frames | Shot | Source:
    if isinstance(clip.video, Frames):
        return clip.video
    if clip.decoded and clip.start is not None and clip.end is not None:
        return Shot(clip.video, clip.start, clip.end, clip.decoded)
    return Source(clip.video.name, clip.video, "", clip.start, clip.end)
