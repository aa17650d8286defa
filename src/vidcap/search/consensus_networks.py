"""What trained networks bring to a consensus: captions, and how likely they find a caption."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.config.training import DecodingSettings
from vidcap.loop.masked import Inputs, Masked
from vidcap.models.memory import Memory
from vidcap.models.packed import pack
from vidcap.models.trained import TrainedModel
from vidcap.search.ensemble import Ensemble
from vidcap.text.vocabulary import END, UNKNOWN, Vocabulary

# Every video starts from this seed, so its samples depend on nothing but its own inputs. A seed
# hashed from those would change with their last digit.
SEED = 0


class Networks:
    """Models that share a vocabulary step together, as one ensemble."""

    def __init__(self, models: Sequence[TrainedModel]) -> None:
        self.models = tuple(models)
        groups: dict[Vocabulary, list[int]] = {}
        for index, model in enumerate(models):
            groups.setdefault(model.vocabulary, []).append(index)
        self.ensembles = [(Ensemble([models[i] for i in each]), each) for each in groups.values()]

    def watch(self, inputs: Sequence[Inputs]) -> list["Witness"]:
        """Show one video, as each model's own inputs, to every ensemble."""
        return [
            Witness(ensemble, ensemble.encode([inputs[index] for index in members]))
            for ensemble, members in self.ensembles
        ]


class Witness:
    """An ensemble that has seen one video."""

    def __init__(self, ensemble: Ensemble, memories: Sequence[Memory]) -> None:
        self.ensemble, self.memories = ensemble, memories

    def beams(self, settings: DecodingSettings) -> list[str]:
        return [each.caption for each in self.ensemble.rank(self.memories, settings)[0]]

    def samples(self, count: int) -> list[str]:
        generator = torch.Generator(self.ensemble.device).manual_seed(SEED)
        return self.ensemble.sample(self.memories, count, generator)[0]

    @torch.no_grad()
    def fluency(self, captions: Sequence[str]) -> NDArray[np.float64]:
        """Each caption's log-probability per token, the end token included."""
        tokens = [[*self.ensemble.vocabulary.encode(caption), END] for caption in captions]
        packed = pack([tokens]).to(self.ensemble.device)
        members = [
            captioner.logits(captioner(memory, packed))
            .log_softmax(dim=1)
            .gather(1, packed.targets[:, None])[:, 0]
            for captioner, memory in zip(self.ensemble.captioners, self.memories, strict=True)
        ]
        log_probs = torch.stack(members).logsumexp(dim=0) - np.log(len(members))  # (tokens,)
        # The unknown token stands for many words, and a caption has only one of them.
        log_probs -= (packed.targets == UNKNOWN) * np.log(len(self.ensemble.vocabulary))
        totals = packed.to_grid(log_probs, videos=1)[0].sum(dim=1).cpu().numpy()
        return np.asarray(totals / np.array([len(each) for each in tokens]))


def one_video(batch: Inputs, video: int) -> Inputs:
    """A batch of one, without the padding that the others caused."""
    return {
        name: Masked(rows.values[video, real][None], real[real][None])
        for name, rows in batch.items()
        for real in [rows.mask[video]]
    }
