"""Properties that every captioner must have. Run them on your own class, at a small size:

check_captioner(CAPTIONERS.validate({"name": "my_package.my_module:MyCaptioner", "hidden": 32}))
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.loop.masked import Inputs, Masked, pad
from vidcap.models.base import Captioner
from vidcap.models.packed import pack
from vidcap.models.trained import new_captioner
from vidcap.search.beam import beam_search
from vidcap.search.sampling import greedy, sample
from vidcap.text.vocabulary import END, START
from vidcap.training.task import cross_entropy

WIDTHS = {"features": 12, "entities": 128}
WORDS = 14
ROWS = (3, 5, 1)  # Of three videos, which have these captions:
CAPTIONS = ([[4, 5, END], [6, 7, 8, 9, END]], [[10, END]], [[11, 12, 13, 4], [END], [5, 5, END]])


class Nonconforming(VidcapError):  # noqa: N818
    """A captioner lacks one of the properties."""


def check_captioner(settings: CaptionerSettings) -> None:
    """Raise `Nonconforming`, naming the first property that the captioner lacks."""
    for check in CHECKS:
        run_check(check, settings)


def run_check(check: Callable[[CaptionerSettings], bool], settings: CaptionerSettings) -> None:
    with _seeded():
        if not check(settings):
            raise Nonconforming(f'The captioner "{settings.name}" fails a check. {check.__doc__}')


def example(settings: CaptionerSettings) -> tuple[Captioner, Inputs]:
    """An untrained captioner in evaluation mode, and inputs for three videos. Always the same."""
    with _seeded():
        inputs = {
            "features": pad([torch.randn(rows, WIDTHS["features"]).numpy() for rows in ROWS]),
            "entities": pad([torch.rand(1, WIDTHS["entities"]).numpy() for _ in ROWS]),
        }
        model = new_captioner(settings, {name: WIDTHS[name] for name in settings.reads}, WORDS)
    return model.eval(), {name: inputs[name] for name in settings.reads}


def steps_equal_teacher_forcing(settings: CaptionerSettings) -> bool:
    """`step` must give the states of the teacher-forced pass."""
    model, inputs = example(settings)
    memory, captions = model.read(inputs), pack(CAPTIONS)
    return _close(model(memory, captions), Captioner.forward(model, memory, captions))


def batches_change_nothing(settings: CaptionerSettings) -> bool:
    """A caption's loss and gradients must not depend on padding, or on the rest of its batch."""
    model, inputs = example(settings)
    captions = pack(CAPTIONS)
    together = cross_entropy(model, model.read(inputs), captions) * len(captions)
    alone = torch.zeros(())
    for video, group in enumerate(CAPTIONS):
        for caption in group:  # As plainly as can be, with none of the batching's shortcuts.
            memory = model.read({name: _only(rows, video) for name, rows in inputs.items()})
            state = model.start(memory)
            for previous, target in zip([START, *caption], caption, strict=False):
                hidden, state, _ = model.step(memory, state, torch.tensor([previous]))
                alone = alone + F.cross_entropy(model.logits(hidden), torch.tensor([target]))
    return _close(together, alone) and _close(_gradient(together, model), _gradient(alone, model))


def inputs_matter(settings: CaptionerSettings) -> bool:
    """Every input that `reads` names must change the states."""
    model, inputs = example(settings)
    captions = pack(CAPTIONS)
    hidden = model(model.read(inputs), captions)
    swaps = ({**inputs, name: inputs[name].select(torch.tensor([1, 2, 0]))} for name in inputs)
    return not any(_close(hidden, model(model.read(other), captions)) for other in swaps)


def every_weight_learns(settings: CaptionerSettings) -> bool:
    """Every parameter must get a finite gradient, from references and from samples alike."""
    model, inputs = example(settings)
    for loss in (
        cross_entropy(model, model.read(inputs), pack(CAPTIONS)),
        sample([model], [model.read(inputs)], count=2).log_probs.sum(),
    ):
        gradients = torch.autograd.grad(loss, _trained(model), allow_unused=True)
        if not all(each is not None and each.isfinite().all() for each in gradients):
            return False
    return True


def dropout_only_in_training(settings: CaptionerSettings) -> bool:
    """Dropout must change the loss in training, and nothing may be random in evaluation."""
    model, inputs = example(settings.model_copy(update={"dropout": 0.5}))

    def varies() -> bool:
        first, second = (cross_entropy(model, model.read(inputs), pack(CAPTIONS)) for _ in range(2))
        return not torch.equal(first, second)

    in_evaluation = varies()
    model.train()
    return varies() and not in_evaluation


def attention_is_a_distribution(settings: CaptionerSettings) -> bool:
    """Attention, if there is any, must sum to 1 over the real rows of the features."""
    model, inputs = example(settings)
    memory = model.read(inputs)
    weights = model.step(memory, model.start(memory), torch.full((len(ROWS),), START)).attention
    if weights is None or "features" not in inputs:
        return True
    mask = inputs["features"].mask
    return weights.shape == mask.shape and _close((weights * mask).sum(1), torch.ones(len(ROWS)))


def searches_follow_the_model(settings: CaptionerSettings) -> bool:
    """A state must survive reordering: its tensors' first axis is the caption."""
    model, inputs = example(settings)
    memory = model.read(inputs)
    narrow = beam_search([model], [memory], DecodingSettings(beam=1)).tokens[:, 0]
    best = greedy([model], [memory]).tokens
    beams = beam_search([model], [memory], DecodingSettings(beam=3, length_penalty=0))
    captions = pack([[row[row > 0].tolist() for row in video] for video in beams.tokens])
    logits = model.logits(model(memory, captions))
    losses = F.cross_entropy(logits, captions.targets, reduction="none")
    totals = -captions.to_grid(losses, len(ROWS)).sum(dim=2)
    return torch.equal(narrow[:, : best.shape[1]], best) and _close(totals, beams.scores)


def weights_are_all_of_it(settings: CaptionerSettings) -> bool:
    """The seed must decide the weights, and the state dict must hold all that is random."""
    (model, inputs), (twin, _) = example(settings), example(settings)
    torch.default_generator.manual_seed(1)
    loaded = new_captioner(settings, {name: WIDTHS[name] for name in inputs}, WORDS).eval()
    loaded.load_state_dict(model.state_dict())
    first, *others = (
        cross_entropy(each, each.read(inputs), pack(CAPTIONS)) for each in (model, twin, loaded)
    )
    return all(torch.equal(first, other) for other in others)


CHECKS = (
    dropout_only_in_training,
    weights_are_all_of_it,
    steps_equal_teacher_forcing,
    batches_change_nothing,
    inputs_matter,
    every_weight_learns,
    attention_is_a_distribution,
    searches_follow_the_model,
)


@contextmanager
def _seeded() -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        yield


def _only(rows: Masked, video: int) -> Masked:
    return pad([rows.values[video, rows.mask[video]].numpy()])


def _trained(model: Captioner) -> list[Tensor]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def _gradient(loss: Tensor, model: Captioner) -> Tensor:
    gradients = torch.autograd.grad(loss, _trained(model), materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in gradients])


def _close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-3, atol=1e-4)
