"""The attention LSTM as it is usually written: the benchmarks' baseline, and the tests' oracle.

One (video, caption) pair a row, the attention's keys projected at every step, the output layer
inside the loop, and the beam's bookkeeping in Python. All videos have the same number of rows.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidcap.config.training import DecodingSettings
from vidcap.models.lstm_attention import LstmAttention
from vidcap.text.vocabulary import END, PAD, START, UNKNOWN


class PlainCaptioner(nn.Module):
    """Starts from a copy of our model's weights."""

    def __init__(self, ours: LstmAttention) -> None:
        super().__init__()
        words, embedding = ours.embedding.weight.shape
        projection, width = ours.projection.weight.shape
        self.hidden = hidden = ours.output_width
        self.max_length = ours.max_length
        self.dropout = nn.Dropout(ours.dropout.p)
        self.projection = nn.Linear(width, projection)
        self.encoder = nn.LSTM(projection, hidden, batch_first=True, bidirectional=True)
        self.embedding = nn.Embedding(words, embedding)
        self.key = nn.Linear(2 * hidden, hidden)
        self.query = nn.Linear(hidden, hidden, bias=False)
        self.energy = nn.Linear(hidden, 1, bias=False)
        self.decoder = nn.LSTMCell(embedding + 2 * hidden, hidden)
        self.output = nn.Linear(hidden, words)
        self.load_state_dict(renamed(ours.state_dict()))

    def encode(self, features: Tensor) -> Tensor:
        encodings: Tensor = self.dropout(self.encoder(self.dropout(self.projection(features)))[0])
        return encodings

    def step(
        self, encodings: Tensor, token: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        energies = self.energy(torch.tanh(self.key(encodings) + self.query(hidden)[:, None]))
        context = torch.bmm(energies.softmax(dim=1).mT, encodings)[:, 0]
        word = self.dropout(self.embedding(token))
        hidden, cell = self.decoder(torch.cat([word, context], dim=1), (hidden, cell))
        return self.output(self.dropout(hidden)), hidden, cell

    def loss(self, features: Tensor, captions: list[list[int]]) -> Tensor:
        targets = nn.utils.rnn.pad_sequence([torch.tensor(caption) for caption in captions])
        encodings = self.encode(features)
        hidden = cell = torch.zeros(len(captions), self.hidden)
        token, total = torch.full((len(captions),), START), torch.zeros(())
        for target in targets:
            logits, hidden, cell = self.step(encodings, token, hidden, cell)
            total = total + F.cross_entropy(logits, target, ignore_index=PAD, reduction="sum")
            token = target
        return total / len(captions)

    @torch.no_grad()
    def beam_search(self, features: Tensor, settings: DecodingSettings) -> list[list[int]]:
        """Each video's best caption. The encoder takes a batch, the search one video at a time."""
        return [self._search(encodings, settings) for encodings in self.encode(features)]

    def _search(self, encodings: Tensor, settings: DecodingSettings) -> list[int]:
        beams = [(0.0, [START])]
        hidden = cell = torch.zeros(1, self.hidden)
        finished: list[tuple[float, list[int]]] = []
        for length in range(1, self.max_length + 1):
            token = torch.tensor([tokens[-1] for _, tokens in beams])
            copies = encodings.repeat(len(beams), 1, 1)
            logits, hidden, cell = self.step(copies, token, hidden, cell)
            log_probs = logits.log_softmax(dim=1)
            log_probs[:, [PAD, START, UNKNOWN] + [END] * (length == 1)] = -torch.inf
            values, words = (part.tolist() for part in log_probs.topk(settings.beam))
            candidates = [
                (total + value, [*tokens, word], row)
                for row, (total, tokens) in enumerate(beams)
                for value, word in zip(values[row], words[row], strict=True)
            ]
            scale = length**settings.length_penalty
            beams, rows = [], []
            for total, tokens, row in sorted(candidates, reverse=True)[: settings.beam]:
                if tokens[-1] == END or length == self.max_length:
                    finished.append((total / scale, tokens[1:]))
                else:
                    beams.append((total, tokens))
                    rows.append(row)
            finished = sorted(finished, reverse=True)[: settings.beam]
            full = len(finished) == settings.beam
            if not beams or (full and beams[0][0] / scale <= finished[-1][0]):
                break
            hidden, cell = hidden[rows], cell[rows]
        return finished[0][1]


def renamed(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    """Our model's weights, or their gradients, in the plain model's layout."""
    plain = {name: ours[name] for name in ours if name.startswith(("projection", "embedding"))}
    for name in ("key.weight", "key.bias", "query.weight", "energy.weight"):
        plain[name] = ours[f"attention.{name}"]
    for name in ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"):
        plain[f"encoder.{name}"] = ours[f"encoder.forwards.0.{name}"]
        plain[f"encoder.{name}_reverse"] = ours[f"encoder.backwards.0.{name}"]
    word, context = ours["word_gates.weight"], ours["attention.value.weight"]
    return plain | {
        "decoder.weight_ih": torch.cat([word, context], dim=1),
        "decoder.weight_hh": ours["state_gates.weight"],
        "decoder.bias_ih": ours["word_gates.bias"],
        "decoder.bias_hh": torch.zeros_like(ours["word_gates.bias"]),
        "output.weight": ours["output_weight"],
        "output.bias": ours["output_bias"],
    }
