"""What a dataset's data holds: its clips, and the file and digest of each."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from tqdm import tqdm

from vidcap.config.datasets import DatasetSettings, Download
from vidcap.config.recipes import Size
from vidcap.corpus.clips import SPLITS, Clip, Corpus, Split
from vidcap.corpus.folds import fold
from vidcap.corpus.language import is_english
from vidcap.corpus.read import read_corpus
from vidcap.corpus.teaching import for_teacher, taught
from vidcap.corpus.thinning import thinned
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.project.fetch import local_path, unpacked
from vidcap.project.project import Project
from vidcap.video.copies import same_files
from vidcap.video.find import Found, find_videos
from vidcap.video.locate import locate_videos
from vidcap.video.source import Source

SYNTHETIC = "resources/{dataset}/synthetic"


def shard_names(settings: DatasetSettings, split: str) -> list[str]:
    count = settings.shards if split == "train" else -(-settings.shards // 4)
    return [f"{split}-{index}" for index in range(count)]


def sharded(sources: Sequence[Source], names: list[str]) -> dict[str, list[Source]]:
    """A clip's shard follows from its id, so that adding clips moves no others."""
    shards: dict[str, list[Source]] = {name: [] for name in names}
    for source in sources:
        shards[names[zlib.crc32(source.id.encode()) % len(names)]].append(source)
    return shards


def _by_name(folder: Path, found: Found) -> dict[str, Path]:
    """Videos that no annotation names go by their paths, so that adding one renames no other."""
    names = {str(file.relative_to(folder)): file for file in found.files}
    if not names:
        empty = f"{folder} holds no videos. Put them there, or change `videos`."
        raise VidcapError("\n".join(found.unseen.values()) or empty)
    return {name.encode(errors="backslashreplace").decode(): file for name, file in names.items()}


def _is_here(settings: DatasetSettings, name: str) -> bool:
    """Whether there are videos on disk, without downloading any."""
    sources = settings.addresses.get("videos", ()) if settings.download else ()
    with suppress(VidcapError):
        for source in filter(None, sources or [settings.videos]):
            path = local_path(source, name, False)
            return path.is_file() or (path.is_dir() and any(path.iterdir()))
    return False


@dataclass(frozen=True)
class Catalog:
    name: str
    settings: DatasetSettings
    corpus: Corpus
    files: dict[str, Path] | None  # By clip; None if no system reads videos.
    missing: tuple[Clip, ...]
    project: Project
    unseen: dict[Path, str] = field(default_factory=dict)  # See `Found`. Only for a library.
    copies: tuple[tuple[Clip, Clip], ...] = ()  # Each left out of training, and its original.
    _sources: dict[Split, list[Source]] = field(default_factory=dict, init=False)
    _shards: dict[str, list[Source]] = field(default_factory=dict, init=False)

    @classmethod
    def read(cls, name: str, project: Project, needs_videos: bool | None = None) -> Self:
        """Unless `needs_videos` says, the systems do. If they aren't needed, any that are here
        are still found."""
        experiment = project.config.experiment(name)
        settings = experiment.dataset
        if settings.synthetic:
            from vidcap.corpus.demo import demo_clips

            corpus = Corpus(tuple(demo_clips(settings.synthetic)))
            videos = Path(SYNTHETIC.format(dataset=name), "videos")
            files = {clip.id: videos / f"{clip.id}.mp4" for clip in corpus.clips}
            return cls(name, settings, corpus, files, (), project)

        def find(key: str, sources: Sequence[str | Download]) -> list[Path]:
            if settings.download:
                sources = settings.addresses.get(key, sources)  # type: ignore[call-overload]
            paths = [local_path(source, name, project.may_download) for source in sources]
            for path in paths:
                if not path.exists() or (path.is_dir() and not any(path.iterdir())):
                    problem = f"{path} {'is empty' if path.exists() else 'does not exist'}."
                    remedy = (
                        settings.help or f"Put the data there, or change datasets.{name}.{key}."
                    )
                    raise VidcapError(
                        f"The dataset {name} has no {key}: {problem}\n{remedy.strip()}"
                    )
            return paths

        if settings.has_only_videos and settings.videos:
            folder = unpacked(find("videos", [settings.videos])[0], project.digests)
            files = _by_name(folder, found := find_videos(folder))
            corpus = Corpus(tuple(Clip(id, id, "unlabelled", (), id) for id in files))
            return cls(name, settings, corpus, files, (), project, found.unseen)
        annotations = find("annotations", settings.annotations)
        corpus = read_corpus(annotations, settings.format, settings.columns, settings.max_bad_rows)
        rows = experiment.rows(settings.systems)
        used = {*settings.features, *experiment.feature_sets(rows)}
        needs_videos = any(experiment.systems[row].describer for row in rows) or needs_videos
        needs_videos = bool(settings.teacher) or needs_videos
        if not needs_videos and not any(experiment.features[each].backbone for each in used):
            return cls(name, settings, corpus, None, (), project)
        if needs_videos is None:
            needs_videos = not all(experiment.systems[row].predictions for row in rows)
        if not needs_videos and not _is_here(settings, name):
            absent = f"There are no videos at {settings.videos}, so the report has no pictures."
            warnings = (*corpus.warnings, *[absent] * isinstance(settings.videos, str))
            return cls(name, settings, replace(corpus, warnings=warnings), None, (), project)
        if settings.videos is None:
            raise VidcapError(
                f"datasets.{name}.videos is not set. Give the folder of its videos, or list only "
                "`systems` that read imported features: lstm_consensus does, and vlm can't."
            )
        folder = unpacked(find("videos", [settings.videos])[0], project.digests)
        located = locate_videos(corpus.clips, folder)
        missing = tuple(clip for clip in corpus.clips if clip.id not in located.paths)
        if needs_videos and len(missing) > settings.max_bad_videos * len(corpus.clips):
            raise VidcapError(
                f"{folder} lacks {len(missing)} of the {len(corpus.clips)} videos that the "
                f"annotations name, such as {', '.join(clip.video for clip in missing[:3])}.\n"
                f"Add them, or raise datasets.{name}.max_bad_videos (now "
                f"{settings.max_bad_videos:g}) to go on without them."
            )
        unlisted = located.unlisted if settings.caption_unlisted else {}
        # A missing test video stays, to be counted. A missing training video has no part to play.
        clips = [clip for clip in corpus.clips if clip.id in located.paths or clip.split != "train"]
        clips += [Clip(id, id, "unlabelled", (), id) for id in unlisted]
        corpus = replace(corpus, clips=tuple(sorted(clips, key=lambda clip: clip.id)))
        files = {**unlisted, **located.paths}
        return cls(name, settings, corpus, files, missing, project).without_copies()

    def fold(self, index: int) -> Self:
        if index >= self.settings.folds:
            raise VidcapError(f"{self.name} has {self.settings.folds} folds, numbered from 0.")
        absent = {clip.id for clip in self.missing}
        present = Corpus(tuple(clip for clip in self.corpus.clips if clip.id not in absent))
        return replace(self, corpus=fold(present, index, self.settings.folds)).without_copies()

    def without_copies(self) -> Self:
        """Without the training clips that show footage of a validation or test clip's file."""
        copies = tuple(same_files(self.corpus.clips, self.files or {}, self.project.digests))
        if not copies:
            return self
        warning = (
            f"{len(copies)} training videos are the same file as a validation or test video, and "
            f"are left out of training, such as {copies[0][0].id}, which is {copies[0][1].id}."
        )
        left_out = {copy.id for copy, _ in copies}
        clips = tuple(clip for clip in self.corpus.clips if clip.id not in left_out)
        corpus = replace(self.corpus, clips=clips, warnings=(*self.corpus.warnings, warning))
        return replace(self, corpus=corpus, copies=copies)

    def for_teacher(self) -> Self:
        if not self.settings.teacher:
            return self
        moved = replace(self, corpus=for_teacher(self.corpus), copies=()).without_copies()
        return replace(moved, copies=self.copies + moved.copies)

    @cached_property
    def taught(self) -> dict[str, Split]:
        """The clips whose captions are to come from the teacher."""
        return {c.id: c.split for c in taught(self.corpus)} if self.settings.teacher else {}

    def thinned(self) -> Self:
        """With only as many captions of each training clip as `train_captions` allows."""
        most = self.settings.train_captions
        return replace(self, corpus=thinned(self.corpus, most)) if most else self

    @cached_property
    def size(self) -> Size:
        clips = self.corpus.split("train")
        return Size(len(clips), sum(len(c.captions) or c.id in self.taught for c in clips))

    @cached_property
    def is_english(self) -> bool:
        return is_english([caption for clip in self.corpus.clips for caption in clip.captions])

    @cached_property
    def has_captions(self) -> dict[Split, bool]:
        """For each split that has clips, whether any of them has a caption."""
        captioned = {clip.split for clip in self.corpus.clips if clip.captions}
        captioned.update(self.taught.values())
        return {clip.split: clip.split in captioned for clip in self.corpus.clips}

    @cached_property
    def listed(self) -> dict[str, Split]:
        """Of every clip that the annotations list."""
        return {clip.id: clip.split for clip in (*self.corpus.clips, *self.missing)}

    @property
    def total(self) -> int:
        return len(self.listed)

    @property
    def most_bad(self) -> float:
        """How many videos may prove unusable, beside those that are missing."""
        return self.settings.max_bad_videos * self.total - len(self.missing)

    def sources(self, split: Split) -> list[Source]:
        """The split's clips whose files are there."""
        if self.files is None:
            raise VidcapError(
                f"None of datasets.{self.name}.systems reads videos. Add this system to them."
            )
        if split not in self._sources:
            # Only new or changed files are read, but the first time that is all of them.
            clips = tqdm(self.corpus.split(split), f"Reading {split} videos", delay=5, disable=None)
            self._sources[split] = [
                self._source(clip, path) for clip in clips if (path := self.files.get(clip.id))
            ]
            self.project.digests.save()
        return self._sources[split]

    def all_sources(self) -> list[Source]:
        """Of every split, and of the copies that training leaves out."""
        found = [source for split in SPLITS for source in self.sources(split)]
        return found + [self._source(copy, (self.files or {})[copy.id]) for copy, _ in self.copies]

    def shards(self, split: Split) -> list[str]:
        return shard_names(self.settings, split)

    def shard(self, name: str) -> list[Source]:
        split: Split = name.partition("-")[0]  # type: ignore[assignment]
        if name not in self._shards:
            self._shards.update(sharded(self.sources(split), self.shards(split)))
        return self._shards.get(name, [])

    def _source(self, clip: Clip, path: Path) -> Source:
        source = Source(clip.id, path, "", clip.start, clip.end, verify=False)
        if count := self.settings.synthetic:  # Not rendered yet, but wholly determined.
            return replace(source, digest=digest([self._renderer, count, path.name]))
        try:
            return replace(source, digest=self.project.digests.of(path), verify=True)
        except OSError as error:  # Decoding will report it, as it does any bad video.
            return replace(source, digest=digest([path.name, error.errno]))

    @cached_property
    def _renderer(self) -> str:
        output = f"{SYNTHETIC.format(dataset=self.name)}/captions.csv"
        return str(self.project.staleness.stamp("render_videos", {}, output)["code"])
