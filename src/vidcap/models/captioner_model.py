"""A `Captioner` and its vocabulary, as a `Model`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vidcap.config.captioners import CAPTIONERS, CaptionerSettings
from vidcap.decoding.beam import Scored
from vidcap.decoding.decoder import Decoder
from vidcap.decoding.sampling import Rollout, sample, tempered
from vidcap.loop.masked import Inputs, Masked
from vidcap.models.base import Captioner
from vidcap.models.memory import Memory
from vidcap.models.model import Model, Tokens, TrainingData
from vidcap.models.packed import pack
from vidcap.models.step_linear import one_gradient_product
from vidcap.text.vocabulary import END, START, UNKNOWN, Vocabulary


class CaptionerModel(Model):
    network: Captioner
    tokenizer: Vocabulary

    def __init__(
        self,
        settings: CaptionerSettings,
        vocabulary: Vocabulary,
        widths: Mapping[str, int],
        entities: Sequence[str] = (),
    ) -> None:
        network = CAPTIONERS.create(settings, widths, len(vocabulary))
        super().__init__(settings, network, vocabulary, widths, entities, network.output_width)

    @classmethod
    def create(cls, settings: CaptionerSettings, data: TrainingData) -> Self:
        assert data.vocabulary
        model = cls(settings, data.vocabulary, data.inputs.widths, data.inputs.entities)
        if model.network.standardize and data.inputs.features:
            model.network.standardize.measure(map(data.inputs.features.read, data.references))
        if settings.unigram_start:
            # Without it, a small network saturates its state to learn the words' frequencies.
            captions = chain.from_iterable(data.references.values())
            tokens = Counter(id for each in captions for id in model._tokens(each))
            counts = torch.tensor([1.0 + tokens[id] for id in range(len(data.vocabulary))])
            model.network.output_bias.data = (counts / counts.sum()).log()
        return model

    @classmethod
    def restore(cls, settings: CaptionerSettings, description: Mapping[str, Any]) -> Self:
        vocabulary = Vocabulary.from_dict(description["vocabulary"])
        return cls(settings, vocabulary, dict(description["widths"]), description["entities"])

    def transferred(self, settings: CaptionerSettings, data: TrainingData) -> Self:
        """It gains the words that the data has as often as the data's own vocabulary asks."""
        assert data.vocabulary
        old, captions = self.tokenizer, chain.from_iterable(data.references.values())
        new = old.grown(captions, data.vocabulary.settings.min_count)
        model = type(self)(settings, new, self.widths, self.entities)
        weights, wanted = self.network.state_dict(), model.network.state_dict()
        for name in weights.keys() & wanted.keys():
            rows = weights[name]
            if rows.shape[:1] == (len(old),) and len(wanted[name]) == len(new):
                # As the mean word, a new one starts unlikely; a random row could outbid others.
                added = rows.mean(dim=0).expand(len(new) - len(old), *rows.shape[1:])
                weights[name] = torch.cat([rows, added])
        model.network.load_state_dict(weights)
        return model

    def description(self) -> dict[str, Any]:
        return super().description() | {"vocabulary": self.tokenizer.to_dict()}

    def encode(self, inputs: Inputs) -> Memory:
        return self.network.read(inputs)

    def teacher_force(
        self, memory: Memory, tokens: Tokens, smoothing: float, temperature: float
    ) -> Masked:
        packed = pack(tokens).to(memory.device)
        logits = self.network.logits(self.network(memory, packed))  # (tokens, vocabulary)
        logits = tempered(logits, temperature)
        loss = F.cross_entropy(logits, packed.targets, reduction="none", label_smoothing=smoothing)
        used = packed.cells.sort().values
        values, mask = (
            packed.to_grid(each, len(tokens)).flatten(0, 1).index_select(0, used)
            for each in (-loss, torch.ones_like(loss, dtype=torch.bool))
        )
        return Masked(values, mask)

    def decoder(self, memory: Memory, slots: int = 1) -> Decoder:
        return _CaptionerDecoder(self, memory.shared(slots))

    def roll_out(self, memory: Memory, count: int, temperature: float = 1) -> Rollout:
        """Gradients flow through the steps themselves, so under the dropout that drew them."""
        with one_gradient_product():
            return sample(self.decoder(memory, count), temperature=temperature)

    def attention(self, memory: Memory, captions: Sequence[Scored]) -> Tensor | None:
        if "features" not in self.widths:
            return None
        previous = [torch.tensor([START, *caption.tokens[:-1]]) for caption in captions]
        state, weights = self.network.start(memory), []
        for token in pad_sequence(previous).to(memory.device):
            _, state, attention = self.network.step(memory, state, token)
            if attention is None:
                return None
            weights.append(attention)
        return torch.stack(weights, dim=1)


class _CaptionerDecoder(Decoder):
    start = START

    def __init__(self, model: CaptionerModel, memory: Memory) -> None:
        self.network, self.memory, self.state = model.network, memory, model.network.start(memory)
        self.tokenizer, self.max_length = model.tokenizer, model.network.max_length
        self.videos, self.slots = memory.videos, memory.slots
        ids = torch.arange(len(model.tokenizer), device=memory.device)
        self.banned = (ids <= UNKNOWN) & (ids != END)
        self.drops_finished = memory.device.type == "cpu"  # A step costs a GPU less than a wait.

    def advance(self, token: Tensor) -> Tensor:
        self.hidden, self.state, _ = self.network.step(self.memory, self.state, token)
        return self.network.logits(self.hidden).float()

    def keep(self, rows: Tensor, slots: int, cells: Tensor) -> None:
        self.memory = self.memory.shared(slots, cells)
        self.state = {name: value.index_select(0, rows) for name, value in self.state.items()}
