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
from ml.intent.features.sequences import TIMING_FEATURES, Sequences

_LEAST_STEPS = 30  # in an epoch, so that patience means something on small data
_Network = TypeVar("_Network", "Lstm", "Dnn")


class Lstm(nn.Module):
    """Predicts intent from a passenger's latest queries and requests (Figure 2).

        c_t = T(q_t)                    equation 9    [rows, steps] -> [rows, steps, embedding]
        h_t = LSTM(h_t-1, c_t)          equation 10   -> [rows, steps, hidden]
        h_o = Merge(h_1, ..., h_l)      equation 11   -> [rows, hidden]
        p_u = sigmoid(W_d h_o + b_d)    equation 12   -> [rows]

    `nn.LSTM` has the gates of equations 2 to 7, and the sigmoid is the paper's softmax for two classes. Unless
    `config.plain_sequence` is set, each c_t is extended by the step's timing features.

    Args:
        tokens: The size of the vocabulary.
        config: The settings, of which the sizes, `pooling` and `plain_sequence` are read.

    Attributes:
        quiet: The log-odds of every passenger with no recent step. Most have none, and skip the network.
    """

    quiet: Tensor

    def __init__(self, tokens: int, config: IntentConfig) -> None:
        super().__init__()
        self.pooling, self.timed = config.pooling, not config.plain_sequence
        self.embedding = nn.Embedding(tokens, config.embedding_size, padding_idx=0)
        nn.init.normal_(self.embedding.weight[1:], std=0.3)
        step_size = config.embedding_size + (TIMING_FEATURES if self.timed else 0)
        self.lstm = nn.LSTM(step_size, config.hidden_size, batch_first=True)
        self.output = nn.Linear(config.hidden_size, 1)
        self.register_buffer("quiet", torch.zeros(()))

    def initialise(self, label: Array, has_steps: Array) -> "Lstm":
        """Set `quiet` and the output's bias from the rates of requests without steps and with them. Return `self`."""
        self.quiet.fill_(_log_odds(label[~has_steps]))
        nn.init.constant_(self.output.bias, _log_odds(label[has_steps]))
        return self

    @torch.no_grad()
    def inherit(self, parent: "Lstm", rows: Array) -> None:
        """Copy a trained LSTM's weights, for a warm start. `rows` has the parent's number for each token, or -1."""
        self.lstm.load_state_dict(parent.lstm.state_dict())
        self.output.load_state_dict(parent.output.state_dict())
        found = torch.as_tensor(rows)
        self.embedding.weight[found >= 0] = parent.embedding.weight[found[found >= 0]].float()

    def pooled(self, sequences: Sequences) -> Tensor:
        """Return h_o (equations 9 to 11), as [rows, hidden]. Every sequence must have a step."""
        tokens = torch.as_tensor(sequences.tokens, device=self.output.weight.device)
        steps = self.embedding(tokens)  # [rows, steps, embedding]
        if self.timed:
            steps = torch.cat([steps, torch.as_tensor(sequences.timing()).to(steps)], dim=-1)
        states, _ = self.lstm(steps)  # [rows, steps, hidden]; padding comes last, so it reaches no real step's state
        real = (tokens > 0).unsqueeze(-1)
        length = real.sum(dim=1)  # [rows, 1]
        if self.pooling == "max":
            return states.masked_fill(~real, -1.0).max(dim=1).values  # no state is below -1
        if self.pooling == "mean":
            return (states * real).sum(dim=1) / length
        return states[torch.arange(len(states)), length[:, 0] - 1]

    def forward(self, sequences: Sequences) -> Tensor:
        """Return the log-odds of p_u (equation 12), as [rows]. Every sequence must have a step."""
        return self.output(self.pooled(sequences))[:, 0]

    @torch.inference_mode()
    def encode(self, sequences: Sequences) -> Array:
        """Return [rows, hidden + 1]: the embedding E_sq = h_o (equation 13), and then the log-odds.

        A sequence with no step gets zeros and `quiet`. Rows of like length run together, to save work on padding.
        """
        length = (sequences.tokens > 0).sum(axis=1)
        order = np.argsort(length, kind="stable")[(length == 0).sum() :]
        encoded = np.zeros((len(length), self.output.in_features + 1), np.float32)
        encoded[:, -1] = float(self.quiet)
        for rows in chunks(len(order), 512):
            pooled = self.pooled(sequences[order[rows]])
            encoded[order[rows]] = torch.cat([pooled, self.output(pooled)], dim=1).numpy()
        return encoded


class Dnn(nn.Module):
    """The paper's DNN baseline: three layers, with dropout before the last (section 5.3).

        x = (asinh(table) - centre) / spread                      [rows, columns]
        log-odds = W_3 relu(W_2 relu(W_1 x + b_1) + b_2) + b_3    -> [rows, 128] -> [rows, 128] -> [rows]

    In x, a missing value is 0, and the others are clipped to between -5 and 5.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))
        self.layers = nn.Sequential(nn.Linear(columns, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Dropout(0.3))
        self.output = nn.Linear(128, 1)

    def initialise(self, table: Array, label: Array) -> "Dnn":
        """Set `centre`, `spread` and the output's bias from the training samples. Return `self`."""
        nn.init.constant_(self.output.bias, _log_odds(label))
        values = torch.as_tensor(table).asinh()
        self.centre = values.nanmean(dim=0).nan_to_num()
        spread = (values - self.centre).square().nanmean(dim=0).sqrt()
        self.spread = spread.where(spread > 1e-6, torch.inf)  # a column that never varied stays silent
        return self

    def forward(self, table: Array) -> Tensor:
        """Return the log-odds of each row of a table of [rows, columns]."""
        values = (torch.as_tensor(table).to(self.centre).asinh() - self.centre) / self.spread
        return self.output(self.layers(values.nan_to_num().clamp(-5, 5)))[:, 0]

    @torch.inference_mode()
    def logit(self, table: Array) -> Array:
        """Return what `forward` does as a NumPy array, working in chunks and without gradients."""
        return np.concatenate([self(table[rows]).numpy() for rows in chunks(len(table))])


@dataclass(frozen=True)
class LabelledSamples:
    """The samples at the positions `rows` of some inputs and labels, which are not copied."""

    inputs: Sequences | Array
    label: Array
    rows: Array

    def loss(self, network: nn.Module, chosen: Array | slice) -> Tensor:
        """Return the network's summed cross-entropy on the samples at `rows[chosen]`."""
        logit = network(self.inputs[self.rows[chosen]])
        target = torch.as_tensor(self.label[self.rows[chosen]]).to(logit)
        return nn.functional.binary_cross_entropy_with_logits(logit, target, reduction="sum")


def train(
    build: Callable[[], _Network],
    training: LabelledSamples,
    stopping: LabelledSamples,
    config: IntentConfig,
    *,
    learning_rate: float,
    seed: int,
    device: torch.device,
) -> tuple[_Network, list[float]]:
    """Train a network with Adam, until its loss on `stopping` no longer falls.

    With no samples to learn from or to stop by, the network stays as it was built.

    Args:
        build: Makes the network. It is called once the seed is set.
        training: The samples to learn from.
        stopping: The samples whose loss is measured after each epoch.
        config: The settings, of which `batch_size`, `max_epochs` and `patience` are read.
        learning_rate: Adam's learning rate.
        seed: The seed of the weights, the dropout and the batches.
        device: Where to train.

    Returns:
        The network of the best epoch, ready for scoring, and the mean loss on `stopping` after each epoch.
    """
    random, count = np.random.default_rng(seed), len(training.rows)
    size = config.batch_size or int(np.clip(count // 100, 64, 512))
    losses: list[float] = []
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        network = build().to(device)
        optimiser, best = torch.optim.Adam(network.parameters(), lr=learning_rate, fused=True), network
        if not count or not len(stopping.rows):
            return for_scoring(network), losses
        for epoch in range(config.max_epochs):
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
    """Move a network to the CPU, in evaluation mode and double precision.

    In single precision, a batch's size could move an output across a tree's threshold.
    """
    return network.cpu().double().eval()


def _log_odds(label: Array) -> float:
    return float(np.log((label.sum() + 0.5) / ((~label).sum() + 0.5)))
