"""A pretrained video-language model as a `Model`: frozen, but for LoRA adapters.

Its inputs are its own tower's features. `encode` reads a video's prompt once, and every caption,
sample and beam of that video then grows from the same keys and values: see `prefix_tree`.
That is the fast path. A model that lacks it runs through `vlm_plain`.
"""

import copy
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors.torch import save
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from vidcap.config.captioners import EntityVlmSettings, VlmSettings
from vidcap.config.features import VlmTowerSettings
from vidcap.decoding.decoder import Decoder
from vidcap.decoding.sampling import tempered
from vidcap.errors import VidcapError
from vidcap.features.vlm import load_vlm, place, precision
from vidcap.files.atomic import atomic_path
from vidcap.loop.masked import Inputs, Masked
from vidcap.models.memory import Memory
from vidcap.models.model import Model, Tokens, TrainingData
from vidcap.models.prefix_tree import ATTENTION, Branches, Cache, Growth, filled
from vidcap.models.vlm_plain import PlainPath
from vidcap.models.vlm_text import HINTED, Chat
from vidcap.text.words import SPEECH_WIDTH, spelt, with_speech

logger = logging.getLogger(__name__)
ADAPTER = "adapter"  # Within a model's folder: the same weights, as peft reads them.
WORTH_PRUNING = 0.8  # A decoder's cache is copied when only this share of it is still in use.


class _Pretrained:
    """One copy of a model's frozen weights, for all the seeds and systems in a process."""

    _loaded: ClassVar[WeakValueDictionary[VlmTowerSettings, "_Pretrained"]] = WeakValueDictionary()

    def __init__(self, tower: VlmTowerSettings) -> None:
        self.model, self.family = load_vlm(tower)
        self.chat = Chat(tower.model, self.model, self.family)
        config = self.model.get_decoder().config
        self.width: int = config.hidden_size
        self.frame_width = 2 + self.family.size**2
        if not self.family.is_fast:
            return
        if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
            raise VidcapError(
                f"{tower.model} attends through a sliding window, which the fast path can't do. "
                "Give its backbone `input: video`."
            )
        config._attn_implementation = ATTENTION
        self.placeholder: int = self.model.config.image_token_id
        frames = self.family.least_frames
        prompt = self.chat.prompt(frames, "?", (0,) * frames)
        tokens = int((prompt.tokens == self.placeholder).sum())
        self.frame_width = tokens // frames * self.width

    @classmethod
    def shared(cls, tower: VlmTowerSettings) -> "_Pretrained":
        return cls._loaded.get(tower) or cls._loaded.setdefault(tower, cls(tower))

    def copy(self) -> Any:
        """A model whose modules are its own, and whose frozen weights are these."""
        return copy.deepcopy(self.model, {id(each): each for each in self.model.parameters()})

    def with_adapters(self, settings: VlmSettings) -> Any:
        language = self.model.get_decoder()
        layers = language.layers
        known = {n.rpartition(".")[2] for n, m in layers.named_modules() if type(m) is nn.Linear}
        if not settings.modules or not known.issuperset(settings.modules):
            raise VidcapError(
                f"`modules` is [{', '.join(settings.modules)}]. For {settings.tower.model}, "
                f"choose among {', '.join(sorted(known))}."
            )
        path = next(name for name, module in self.model.named_modules() if module is language)
        top = map(str, range(len(layers))[-math.ceil(settings.depth * len(layers)) :])
        config = LoraConfig(
            r=settings.rank,
            lora_alpha=settings.alpha,  # type: ignore[arg-type]
            lora_dropout=settings.dropout,
            target_modules=rf"{path}\.layers\.({'|'.join(top)})\..*\.({'|'.join(settings.modules)})",
        )
        adapted = get_peft_model(self.copy(), config)
        for module in adapted.modules():
            if isinstance(module, LoraLayer):
                module.cast_input_dtype_enabled = False  # Autocast would only cast it back.
        return adapted


@dataclass(frozen=True)
class _Prompted(Memory):
    frames: Sequence[tuple[int, tuple[float, ...]]] = ()  # Each video's count of them, and times.


class Vlm(Model):
    settings: VlmSettings
    tokenizer: Chat

    def __init__(self, settings: VlmSettings, entities: Sequence[str] = ()) -> None:
        """Its adapters start at zero, so it writes as the pretrained model does."""
        self._pretrained = pretrained = _Pretrained.shared(settings.tower)
        self._adapted = model = self._build(settings)
        self._language, self._output = model.get_decoder(), model.get_output_embeddings()
        self._plain = None
        if not pretrained.family.is_fast:
            self._plain = PlainPath(model, pretrained.chat, settings, self._follow_adapters)
        elif settings.gradient_checkpointing:
            for layer in self._language.layers:
                layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
        adapters = nn.ParameterDict(
            {
                name.replace(".", "/"): weight
                for name, weight in self._language.named_parameters()
                if weight.requires_grad
            }
        )
        widths = {"features": pretrained.frame_width + SPEECH_WIDTH * settings.hears}
        widths |= {"entities": len(entities)} if entities else {}
        super().__init__(settings, adapters, pretrained.chat, widths, entities, pretrained.width)
        self._placed_on: torch.device | None = None

    @classmethod
    def create(cls, settings: VlmSettings, data: TrainingData) -> Self:
        model = cls(settings, data.inputs.entities)
        if model._plain:
            logger.warning(
                "%s has no fast path, so it trains on the plain one: its vision tower runs again "
                "at every step, on one video at a time.",
                settings.tower.model,
            )
        # A token has at least one byte, so only the long ones need counting.
        long = [
            c for c in chain(*data.references.values()) if len(c.encode()) >= settings.max_length
        ]
        if cut := sum(len(model.tokenizer.encode(each)) >= settings.max_length for each in long):
            logger.warning("%d training captions are cut short. Raise `captioner.max_length`.", cut)
        return model

    @classmethod
    def restore(cls, settings: VlmSettings, description: Mapping[str, Any]) -> Self:
        return cls(settings, description["entities"])

    def transferred(self, settings: VlmSettings, data: TrainingData) -> Self:
        model = type(self)(settings, self.entities)
        model.network.load_state_dict(self.network.state_dict())
        return model

    def export(self, folder: Path) -> None:
        config, tower = copy.copy(self._adapted.active_peft_config), self.settings.tower
        config.base_model_name_or_path, config.revision = tower.model, tower.revision
        config.inference_mode = True
        config.save_pretrained(folder / ADAPTER)
        weights = get_peft_model_state_dict(self._adapted, save_embedding_layers=False)
        with atomic_path(folder / ADAPTER / "adapter_model.safetensors") as scratch:
            scratch.write_bytes(save({name: each.cpu().clone() for name, each in weights.items()}))

    def encode(self, inputs: Inputs) -> Memory:
        self._follow_adapters()
        features, device = inputs["features"], self.device
        if self.settings.hears:  # Each frame's row ends with it.
            frames, said = features.values.tensor_split([-SPEECH_WIDTH], dim=2)
            features = Masked(frames, features.mask)
            inputs = {**inputs, "speech": Masked(said[:, 0], said[:, 0] > 0)}
        counts = features.mask.sum(dim=1).tolist()
        times = [tuple[float, ...]()] * len(counts)
        if self.settings.reads_times:
            seconds = zip(inputs["times"].values.tolist(), counts, strict=True)
            times = [tuple(own[:count]) for own, count in seconds]
        if self._plain:
            return self._plain.encode(features, self._questions(inputs), times)
        prompts = list(map(self.tokenizer.prompt, counts, self._questions(inputs), times))
        # A prompt's last token is the root of its captions, and is read with them.
        tokens = torch.cat([each.tokens[:-1] for each in prompts]).to(device)
        positions = torch.cat([each.positions[:, :-1] for each in prompts], dim=1).to(device)
        real = filled(torch.tensor([len(each.tokens) - 1 for each in prompts])).to(device)
        roots = torch.stack([each.positions[:, -1] for each in prompts]).to(device)

        least = self._pretrained.family.least_frames  # With fewer, the last frame is repeated.
        visual = torch.cat(
            [
                rows[torch.arange(max(count, least)).clamp(max=count - 1)]
                for rows, count in zip(features.values, counts, strict=True)
            ]
        )
        embedded = self.embed(tokens)  # (tokens, width)
        placeholders = (tokens == self._pretrained.placeholder)[:, None]
        growth = Growth(real)
        self.grow(embedded.masked_scatter(placeholders, visual.to(embedded)), positions, growth)
        tensors = {"real": real, "roots": roots}
        for layer, (keys, values) in enumerate(growth.cache):
            tensors |= {f"keys{layer}": keys.contiguous(), f"values{layer}": values.contiguous()}
        return _Prompted(tensors, frames=list(zip(counts, times, strict=True)))

    def teacher_force(
        self, memory: Memory, tokens: Tokens, smoothing: float, temperature: float
    ) -> Masked:
        forced = self._plain.teacher_force if self._plain else self._teacher_force
        values = forced(memory, tokens, smoothing, temperature)  # (tokens,)
        mask = filled(torch.tensor([*map(len, chain(*tokens))])).to(memory.device)
        return Masked(values.new_zeros(mask.shape).masked_scatter(mask, values), mask)

    def _teacher_force(
        self, memory: Memory, tokens: Tokens, smoothing: float, temperature: float
    ) -> Tensor:
        branches, device = Branches.of(tokens, self.tokenizer.start), memory.device
        hidden = self._grown(memory, branches)
        log_probs = tempered(self.logits(hidden), temperature).log_softmax(dim=1)  # (nodes, words)

        nodes = torch.tensor([*chain(*branches.paths)], device=device)
        targets = torch.tensor([*chain(*chain(*tokens))], device=device)
        values = log_probs[nodes, targets]
        if smoothing:
            values = (1 - smoothing) * values + smoothing * log_probs.mean(dim=1)[nodes]
        return values

    def _grown(self, memory: Memory, branches: Branches) -> Tensor:
        """The last states, (nodes, width)."""
        device = memory.device
        real = branches.real.to(device)
        trunk = memory["real"][:, None].expand(-1, real.shape[1], -1)
        sees = torch.cat([trunk, branches.ancestors.to(device)], dim=2)
        positions = memory["roots"][real.nonzero()[:, 0]].T + branches.depths.to(device)
        growth = Growth(real, sees, self.cache(memory))
        return self.grow(self.embed(branches.tokens.to(device)), positions, growth)

    def decoder(self, memory: Memory, slots: int = 1) -> Decoder:
        banned = self.tokenizer.banned(self._output.out_features).to(memory.device)
        if self._plain:
            return self._plain.decoder(memory, slots, banned)
        return _TreeDecoder(self, memory, slots, banned)

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self._language.get_input_embeddings()(tokens)
        return embedded

    def grow(self, embedded: Tensor, positions: Tensor, growth: Growth) -> Tensor:
        """The language model's last states, (tokens, width). `positions` is (axes, tokens)."""
        self._follow_adapters()
        with torch.autocast(self.device.type, torch.bfloat16, embedded.dtype == torch.bfloat16):
            hidden: Tensor = self._language(
                inputs_embeds=embedded[None],
                position_ids=positions if len(positions) == 1 else positions[:, None],
                use_cache=False,
                growth=growth,
            ).last_hidden_state
        return hidden[0]

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self._output(hidden)
        return logits.float()

    def cache(self, memory: Memory) -> Cache:
        layers = range(len(self._language.layers))
        return [(memory[f"keys{layer}"], memory[f"values{layer}"]) for layer in layers]

    def _build(self, settings: VlmSettings) -> Any:
        return self._pretrained.with_adapters(settings)

    def _questions(self, inputs: Inputs) -> list[str]:
        prompts = [self.settings.prompt] * len(inputs["features"].values)
        if isinstance(self.settings, EntityVlmSettings):
            best = inputs["entities"].values[:, 0].topk(min(self.settings.k, len(self.entities)))
            hints = (", ".join(self.entities[n] for n in row) for row in best.indices.tolist())
            prompts = [HINTED.format(hints=each, prompt=self.settings.prompt) for each in hints]
        if "speech" not in inputs:
            return prompts
        return list(map(with_speech, prompts, map(spelt, inputs["speech"].values.tolist())))

    def _follow_adapters(self) -> None:
        """Put the frozen weights in the adapters' mode and on their device, in its precision."""
        if self._language.training != self.network.training:
            self._language.train(self.network.training)
        if self._placed_on != (device := self.device):
            for part in [self._adapted] if self._plain else [self._language, self._output]:
                place(part, precision(self.settings.tower, device, not self._plain), device)
            self._placed_on = device


class UntunedVlm(Vlm):
    """The model as it was published, with no adapters."""

    hears = True

    def __init__(self, settings: VlmSettings, device: torch.device) -> None:
        super().__init__(settings)
        self._device = device
        self.network.eval()

    @property
    def device(self) -> torch.device:
        return self._device

    @torch.no_grad()
    def affirms(self, memory: Memory, questions: Sequence[Sequence[str]]) -> Tensor:
        """The log-odds of Yes against No, for each video's questions in turn.

        On the fast path only. Each takes the place of the prompt's text, so no frame is read again.
        """
        assert isinstance(memory, _Prompted)
        chat, tails, kept, roots = self.tokenizer, [], [], []
        for (count, times), own in zip(memory.frames, questions, strict=True):
            one, other = (chat.prompt(count, text, times) for text in "AB")
            last = int((one.tokens != other.tokens).nonzero()[0]) - 1  # Before the text begins.
            asked = [chat.prompt(count, text, times).tokens[last + 1 :] for text in own]
            tails.append([[*each.tolist(), chat.end] for each in asked])
            kept.append(last)
            roots.append(one.positions[:, last])
        device, branches = memory.device, Branches.of(tails, int(one.tokens[last]))
        real = torch.arange(memory["real"].shape[1]) < torch.tensor(kept)[:, None]
        trunk = memory.tensors | {"real": real.to(device), "roots": torch.stack(roots).to(device)}
        hidden = self._grown(Memory(trunk), branches)[[path[-1] for path in branches.paths]]
        yes, no = self.logits(hidden)[:, [chat.encode(word)[0] for word in ("Yes", "No")]].T
        return torch.sub(yes, no)

    def _build(self, settings: VlmSettings) -> Any:
        return self._pretrained.copy()


class _TreeDecoder(Decoder):
    """Each row is at a node of its video's tree. Reordering rows copies no keys or values."""

    def __init__(self, model: Vlm, memory: Memory, slots: int, banned: Tensor) -> None:
        self.model, self.tokenizer, self.banned = model, model.tokenizer, banned
        self.videos, self.slots = memory.videos, slots
        self.start, self.max_length = model.tokenizer.start, model.settings.max_length
        self._trunk, self._positions = model.cache(memory), memory["roots"]  # (videos, axes)
        self._branches: Cache = []
        self._sees = memory["real"]  # (nodes, cached tokens), of the latest nodes
        self._owners = torch.arange(self.videos, device=memory.device)  # (nodes,), in order
        self._nodes = self._owners.repeat_interleave(slots)  # (rows,)

    def advance(self, token: Tensor) -> Tensor:
        vocabulary = len(self.banned)
        edges, self._nodes = (self._nodes * vocabulary + token).unique(return_inverse=True)
        parents, tokens = edges // vocabulary, edges % vocabulary
        self._owners, self._sees = self._owners[parents], self._sees[parents]
        self._prune()
        real = filled(self._owners.bincount(minlength=len(self._positions)))  # (videos, new)
        itself = torch.eye(real.shape[1], dtype=torch.bool, device=real.device)
        self._sees = torch.cat([self._sees, itself[real.nonzero()[:, 1]]], dim=1)
        sees = self._sees.new_zeros(*real.shape, self._sees.shape[1])
        sees[real] = self._sees

        growth = Growth(real, sees, self._trunk, self._branches)
        hidden = self.model.grow(self.model.embed(tokens), self._positions[self._owners].T, growth)
        self._branches, self._positions = growth.cache, self._positions + 1
        self.hidden = hidden[self._nodes]
        return self.model.logits(hidden).index_select(0, self._nodes)

    def keep(self, rows: Tensor, slots: int, cells: Tensor) -> None:
        self._nodes = self._nodes[rows]

    def _prune(self) -> None:
        """Drop ended videos and dead branches, or one long caption would drag them all along."""
        videos, owners = self._owners.unique(return_inverse=True)
        trunk, grown = self._sees.tensor_split([self._trunk[0][0].shape[2]], dim=1)
        seers = torch.zeros(len(videos), grown.shape[1], device=owners.device)
        seen = seers.index_add_(0, owners, grown.float()) > 0  # (videos, tokens of branches)
        width = int(seen.sum(dim=1).max())
        in_use = len(videos) * (trunk.shape[1] + width)
        if in_use > WORTH_PRUNING * len(self._positions) * self._sees.shape[1]:
            return
        kept = (~seen).byte().argsort(dim=1, stable=True)[:, :width]
        cells = videos[:, None], slice(None), kept  # They give (videos, tokens, heads, width).
        self._branches = [
            (keys[cells].swapdims(1, 2), values[cells].swapdims(1, 2))
            for keys, values in self._branches
        ]
        self._trunk = [(keys[videos], values[videos]) for keys, values in self._trunk]
        self._sees = torch.cat([trunk, grown.gather(1, kept[owners])], dim=1)
        self._owners, self._positions = owners, self._positions[videos]
