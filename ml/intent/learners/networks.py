"""The LSTM over a sequence (section 4.2), the DNN baseline, and the loop that trains both."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ml.intent.features.config import IntentConfig
from ml.intent.features.events import Array
from ml.intent.features.inputs import chunks
from ml.intent.features.sequences import TIMING, Sequences

_LEAST_STEPS = 30  # in an epoch, so that patience means something on small data
_Network = TypeVar("_Network", "Lstm", "Dnn")


class Lstm(nn.Module):
    """Most passengers have no recent step. They are not run through the network, and share the log-odds `quiet`."""

    quiet: Tensor

    def __init__(self, tokens: int, config: IntentConfig) -> None:
        super().__init__()
        self.pooling, self.timed = config.pooling, not config.plain_sequence
        self.embedding = nn.Embedding(tokens, config.embedding_size, padding_idx=0)
        nn.init.normal_(self.embedding.weight[1:], std=0.3)
        self.lstm = nn.LSTM(config.embedding_size + TIMING * self.timed, config.hidden_size, batch_first=True)
        self.output = nn.Linear(config.hidden_size, 1)
        self.register_buffer("quiet", torch.zeros(()))

    def starting_from(self, label: Array, has_steps: Array) -> "Lstm":
        self.quiet.fill_(_log_odds(label[~has_steps]))
        nn.init.constant_(self.output.bias, _log_odds(label[has_steps]))
        return self

    @torch.no_grad()
    def inherit(self, parent: "Lstm", rows: Array) -> None:
        """`rows` has the parent's row for each token, or -1."""
        self.lstm.load_state_dict(parent.lstm.state_dict())
        self.output.load_state_dict(parent.output.state_dict())
        found = torch.as_tensor(rows)
        self.embedding.weight[found >= 0] = parent.embedding.weight[found[found >= 0]].float()

    def pooled(self, sequences: Sequences) -> Tensor:
        """[rows, hidden], by equation 11. Every sequence has a step."""
        tokens = torch.as_tensor(sequences.tokens, device=self.output.weight.device)
        steps = self.embedding(tokens)  # [rows, steps, embedding]
        if self.timed:
            steps = torch.cat([steps, torch.as_tensor(sequences.timing()).to(steps)], dim=-1)
        states, _ = self.lstm(steps)  # padding comes last, so it reaches no real step's state
        real = (tokens > 0).unsqueeze(-1)
        length = real.sum(dim=1)  # [rows, 1]
        if self.pooling == "max":
            return states.masked_fill(~real, -1.0).max(dim=1).values
        if self.pooling == "mean":
            return (states * real).sum(dim=1) / length
        return states[torch.arange(len(states)), length[:, 0] - 1]

    def forward(self, sequences: Sequences) -> Tensor:
        return self.output(self.pooled(sequences))[:, 0]

    @torch.inference_mode()
    def encode(self, sequences: Sequences) -> Array:
        """[rows, hidden + 1]: the pooled embedding, then the log-odds. Rows of like length run together."""
        length = (sequences.tokens > 0).sum(axis=1)
        order = np.argsort(length, kind="stable")[(length == 0).sum() :]
        encoded = np.zeros((len(length), self.output.in_features + 1), np.float32)
        encoded[:, -1] = float(self.quiet)
        for rows in chunks(len(order), 512):
            pooled = self.pooled(sequences[order[rows]])
            encoded[order[rows]] = torch.cat([pooled, self.output(pooled)], dim=1).numpy()
        return encoded


class Dnn(nn.Module):
    """Three layers, with dropout before the last (section 5.3). Inputs are compressed and standardised."""

    centre: Tensor
    spread: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))
        self.layers = nn.Sequential(nn.Linear(columns, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Dropout(0.3))
        self.output = nn.Linear(128, 1)

    def starting_from(self, table: Array, label: Array) -> "Dnn":
        nn.init.constant_(self.output.bias, _log_odds(label))
        values = torch.as_tensor(table).asinh()
        self.centre = values.nanmean(dim=0).nan_to_num()
        spread = (values - self.centre).square().nanmean(dim=0).sqrt()
        self.spread = spread.where(spread > 1e-6, torch.inf)  # a column that never varied stays silent
        return self

    def forward(self, table: Array) -> Tensor:
        values = (torch.as_tensor(table).to(self.centre).asinh() - self.centre) / self.spread
        return self.output(self.layers(values.nan_to_num().clamp(-5, 5)))[:, 0]

    @torch.inference_mode()
    def logit(self, table: Array) -> Array:
        return np.concatenate([self(table[rows]).numpy() for rows in chunks(len(table))])


@dataclass(frozen=True)
class LabelledSamples:
    """Some `rows` of the inputs and labels."""

    inputs: Sequences | Array
    label: Array
    rows: Array

    def loss(self, network: nn.Module, chosen: Array | slice) -> Tensor:
        logit = network(self.inputs[self.rows[chosen]])
        target = torch.as_tensor(self.label[self.rows[chosen]]).to(logit)
        return nn.functional.binary_cross_entropy_with_logits(logit, target, reduction="sum")


def train(
    build: Callable[[], _Network],
    training: LabelledSamples,
    stopping: LabelledSamples,
    config: IntentConfig,
    *,
    rate: float,
    seed: int,
    device: torch.device,
) -> tuple[_Network, list[float]]:
    """Adam, until the loss on `stopping` no longer falls. Returns the best network, and that loss by epoch."""
    random, count = np.random.default_rng(seed), len(training.rows)
    size = config.batch_size or int(np.clip(count // 100, 64, 512))
    losses: list[float] = []
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        network = build().to(device)
        optimiser, best = torch.optim.Adam(network.parameters(), lr=rate, fused=True), network
        # With no rows to learn from or to stop by, the network stays as it was built.
        for epoch in range(config.max_epochs if count and len(stopping.rows) else 0):
            network.train()
            order = np.resize(random.permutation(count), max(count, _LEAST_STEPS * size))
            for batch in chunks(len(order), size):
                optimiser.zero_grad()
                (training.loss(network, order[batch]) / size).backward()
                optimiser.step()
            network.eval()
            with torch.no_grad():
                total = sum(float(stopping.loss(network, rows)) for rows in chunks(len(stopping.rows), 1024))
            losses.append(total / len(stopping.rows))
            since_best = epoch - int(np.argmin(losses))
            if not since_best:
                best = copy.deepcopy(network)
            elif since_best >= config.patience:
                break
    return for_scoring(best), losses


def for_scoring(network: _Network) -> _Network:
    """In double precision, so that a batch's size cannot move an output across a tree's threshold."""
    return network.cpu().double().eval()


def _log_odds(label: Array) -> float:
    return float(np.log((label.sum() + 0.5) / ((~label).sum() + 0.5)))
