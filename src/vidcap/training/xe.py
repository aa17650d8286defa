"""Cross-entropy training."""

from pathlib import Path

import torch
from torch import Tensor

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.training import XeSettings
from vidcap.loop.fit import fit
from vidcap.loop.run import Run
from vidcap.models.model import Model
from vidcap.models.trained import describe_model, load_model, model_class
from vidcap.training.data import Batch, SplitData, SplitFiles
from vidcap.training.task import CaptioningTask, cross_entropy, training_data, transferred


class XeTask(CaptioningTask):
    def __init__(
        self, trained: Model, train: SplitData, val: SplitData, settings: XeSettings
    ) -> None:
        super().__init__(trained, train, val, settings)
        self.settings = settings

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor | float]]:
        model, smoothing = self.trained, self.settings.label_smoothing
        return cross_entropy(model, model.encode(batch.inputs), batch.captions, smoothing), {}


def train_xe(
    train: SplitFiles,
    val: SplitFiles,
    vocabulary: Path | None,  # The training split's, unless the model brings its own.
    captioner: CaptionerSettings,
    settings: XeSettings,
    run: Run,
    start: Path | None = None,
) -> None:
    """Train a captioner into `run.folder`, anew or from the model in the folder `start`."""

    def make_task() -> XeTask:
        training = SplitData(train, captioner, "training")
        validation = SplitData(val, captioner, "validation")
        if start is None:
            data = training_data(training, vocabulary)
            model = model_class(captioner.name).create(captioner, data)
        else:
            old = load_model(start, torch.device("cpu"), getattr(captioner, "tower", None))
            model = transferred(old, start, captioner, training, vocabulary)
        return XeTask(model, training, validation, settings)

    fit(make_task, settings, run, finish=lambda task: describe_model(task.trained, run.folder))
