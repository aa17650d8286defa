"""Cross-entropy training."""

from pathlib import Path

import torch
from torch import Tensor

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.training import XeSettings
from vidcap.loop.fit import fit
from vidcap.loop.run import Run
from vidcap.models.trained import TrainedModel, load_model
from vidcap.text.vocabulary import Vocabulary
from vidcap.training.data import Batch, SplitData, SplitFiles
from vidcap.training.start import carried_over, untrained
from vidcap.training.task import CaptioningTask, cross_entropy


class XeTask(CaptioningTask):
    def __init__(
        self, trained: TrainedModel, train: SplitData, val: SplitData, settings: XeSettings
    ) -> None:
        super().__init__(trained, train, val, settings)
        self.settings = settings

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor | float]]:
        memory = self.model.read(batch.inputs)
        return cross_entropy(self.model, memory, batch.captions, self.settings.label_smoothing), {}


def train_xe(
    train: SplitFiles,
    val: SplitFiles,
    vocabulary: Path,
    captioner: CaptionerSettings,
    settings: XeSettings,
    run: Run,
    start: Path | None = None,
) -> None:
    """Train a captioner into `run.folder`, from scratch or from the model in the folder `start`.

    That model keeps its vocabulary, which gains new words by the `min_count` of `vocabulary`.
    """

    def make_task() -> XeTask:
        training = SplitData(train, captioner, "training")
        validation = SplitData(val, captioner, "validation")
        words = Vocabulary.load(vocabulary)
        if start is None:
            model = untrained(captioner, words, training)
        else:
            old = load_model(start, torch.device("cpu"))
            model = carried_over(old, start, captioner, training, words.settings.min_count)
        return XeTask(model, training, validation, settings)

    fit(make_task, settings, run, finish=lambda task: task.trained.describe(run.folder))
