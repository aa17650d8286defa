"""Properties that every model must have. Run them on your own captioner, at a small size:

check_captioner(CAPTIONERS.validate({"name": "my_package.my_module:MyCaptioner", "hidden": 32}))
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.text import TextSettings
from vidcap.config.training import DecodingSettings
from vidcap.decoding.sampling import Sample
from vidcap.errors import VidcapError
from vidcap.loop.masked import Inputs, Masked, pad
from vidcap.models.captioner_model import CaptionerModel
from vidcap.models.memory import Memory
from vidcap.models.model import Model
from vidcap.models.trained import model_class
from vidcap.text.vocabulary import Vocabulary
from vidcap.training.task import cross_entropy

Example = Callable[[], tuple[Model, Inputs]]  # The same untrained model, and three videos' inputs.
Check = Callable[[Example], bool]

WIDTHS = {"features": 12, "entities": 128}
ROWS = (3, 5, 1)  # Of three videos, which have these captions:
CAPTIONS = (["a man", "the red dog runs"], ["rain"], ["two cats sing", "a", "man man"])


class Nonconforming(VidcapError):  # noqa: N818
    """A model lacks one of the properties."""


def check_captioner(settings: CaptionerSettings) -> None:
    """Raise `Nonconforming`, naming the first property that the captioner lacks."""
    model_class(settings.name)
    dropping = settings.model_copy(update={"dropout": 0.5})
    check_model(lambda: example(dropping), [dropout_acts_in_training])
    check_model(lambda: example(settings), [*CHECKS, steps_give_the_gradients])


def check_model(make: Example, checks: Sequence[Check] = ()) -> None:
    for check in checks or CHECKS:
        with _seeded():
            if not check(make):
                name = make()[0].settings.name
                raise Nonconforming(f'The captioner "{name}" fails a check. {check.__doc__}')


def example(settings: CaptionerSettings) -> tuple[CaptionerModel, Inputs]:
    words = Vocabulary.build([each for own in CAPTIONS for each in own], TextSettings(min_count=1))
    with _seeded():
        inputs = {
            "features": pad([torch.randn(rows, WIDTHS["features"]).numpy() for rows in ROWS]),
            "entities": pad([torch.rand(1, WIDTHS["entities"]).numpy() for _ in ROWS]),
        }
        model = CaptionerModel(settings, words, {name: WIDTHS[name] for name in settings.reads})
    model.network.eval()
    return model, {name: inputs[name] for name in settings.reads}


def weights_are_all_of_it(make: Example) -> bool:
    """The seed must decide the weights, and in evaluation nothing but they may be random."""
    (model, inputs), (twin, _) = make(), make()
    torch.default_generator.manual_seed(1)
    loaded = type(model).restore(model.settings, model.description())
    loaded.network.eval().load_state_dict(model.network.state_dict())
    first, *others = (_loss(each, inputs) for each in (model, model, twin, loaded))
    return all(torch.equal(first, other) for other in others)


@torch.no_grad()
def steps_equal_teacher_forcing(make: Example) -> bool:
    """Decoding a token at a time must give the probabilities of the teacher-forced pass."""
    return _close(*_forced_and_stepped(*make()))


def batches_change_nothing(make: Example) -> bool:
    """A caption's loss and gradients must not depend on padding, or on the rest of its batch."""
    model, inputs = make()
    losses = [
        cross_entropy(model, _alone(model, inputs, video), [[caption]])
        for video, own in enumerate(CAPTIONS)
        for caption in own
    ]
    return _same_gradients(model, _loss(model, inputs), torch.stack(losses).mean())


def inputs_matter(make: Example) -> bool:
    """Every input that `reads` names must change the states."""
    model, inputs = make()
    swaps = ({**inputs, name: inputs[name].select(torch.tensor([1, 2, 0]))} for name in inputs)
    first, *others = (model.log_probs(model.encode(each), CAPTIONS) for each in (inputs, *swaps))
    return not any(torch.allclose(first.values, other.values, atol=1e-6) for other in others)


def every_weight_learns(make: Example) -> bool:
    """Every parameter must get a finite gradient, from references and from samples alike."""
    model, inputs = make()
    for loss in (_loss(model, inputs), model.roll_out(model.encode(inputs), 2).log_probs.sum()):
        gradients = torch.autograd.grad(loss, _trained(model), allow_unused=True)
        if not all(each is not None and each.isfinite().all() for each in gradients):
            return False
    return True


@torch.no_grad()
def attention_is_a_distribution(make: Example) -> bool:
    """Attention, if there is any, must sum to 1 over the real rows of the features."""
    model, inputs = make()
    memory = model.encode(inputs)
    best = [only for (only,) in model.search(memory, DecodingSettings(beam=1))]
    if (weights := model.attention(memory, best)) is None:
        return True
    first, mask = weights[:, 0], inputs["features"].mask
    return first.shape == mask.shape and _close((first * mask).sum(1), torch.ones(len(mask)))


@torch.no_grad()
def searches_follow_the_model(make: Example) -> bool:
    """A state must survive reordering: its tensors' first axis is the caption."""
    model, inputs = make()
    memory, longest = model.encode(inputs), model.settings.max_length
    narrow = [only.caption for (only,) in model.search(memory, DecodingSettings(beam=1))]
    beams = model.search(memory, DecodingSettings(beam=3, length_penalty=0))
    ended = [
        [Sample(each.caption, (*each.tokens, model.tokenizer.end), True) for each in own]
        for own in beams
    ]
    totals = model.log_probs(memory, ended, limit=longest).values.sum(dim=1)
    scores = torch.tensor([each.score for own in beams for each in own])
    return narrow == [each.caption for each in model.greedy(memory)] and _close(totals, scores)


def samples_follow_the_seed(make: Example) -> bool:
    """Each video must get its samples, and they must depend on the generator alone."""
    model, inputs = make()
    first, again, other = (
        model.sample(model.encode(inputs), 4, torch.Generator().manual_seed(seed))
        for seed in (0, 0, 1)
    )
    return first == again != other and [len(own) for own in first] == [4] * len(CAPTIONS)


CHECKS = (
    weights_are_all_of_it,
    batches_change_nothing,
    steps_equal_teacher_forcing,
    inputs_matter,
    every_weight_learns,
    attention_is_a_distribution,
    searches_follow_the_model,
    samples_follow_the_seed,
)


# These two are for a `Captioner`, which has dropout and learns through its steps.
def dropout_acts_in_training(make: Example) -> bool:
    """Dropout must change the loss in training."""
    model, inputs = make()
    model.network.train()
    return not torch.equal(_loss(model, inputs), _loss(model, inputs))


def steps_give_the_gradients(make: Example) -> bool:
    """`step` must give the gradients of the teacher-forced pass."""
    model, inputs = make()
    return _same_gradients(model, *(each.sum() for each in _forced_and_stepped(model, inputs)))


@contextmanager
def _seeded() -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        yield


def _loss(model: Model, inputs: Inputs) -> Tensor:
    return cross_entropy(model, model.encode(inputs), CAPTIONS)


def _alone(model: Model, inputs: Inputs, video: int) -> Memory:
    def unpadded(rows: Masked) -> Masked:
        return pad([rows.values[video, rows.mask[video]].numpy()])

    return model.encode({name: unpadded(rows) for name, rows in inputs.items()})


def _forced_and_stepped(model: Model, inputs: Inputs) -> tuple[Tensor, Tensor]:
    """Each token's log-probability: from the whole batch, and with none of its shortcuts."""
    longest, stepped = model.settings.max_length, []
    forced = model.log_probs(model.encode(inputs), CAPTIONS, limit=longest)
    for video, own in enumerate(CAPTIONS):
        for caption in own:
            decoder = model.decoder(_alone(model, inputs, video))
            tokens = [*model.tokenizer.encode(caption), model.tokenizer.end][:longest]
            for previous, target in zip([decoder.start, *tokens], tokens, strict=False):
                stepped.append(decoder.advance(torch.tensor([previous]))[0].log_softmax(0)[target])
    return forced.values[forced.mask], torch.stack(stepped)


def _trained(model: Model) -> list[Tensor]:
    return [parameter for parameter in model.network.parameters() if parameter.requires_grad]


def _same_gradients(model: Model, first: Tensor, second: Tensor) -> bool:
    def gradient(loss: Tensor) -> Tensor:
        gradients = torch.autograd.grad(loss, _trained(model), materialize_grads=True)
        return torch.cat([gradient.flatten() for gradient in gradients])

    return _close(first, second) and _close(gradient(first), gradient(second))


def _close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-3, atol=1e-4)
