"""A fitted candidate: the mean log-odds of its members, each a learner on some columns and perhaps an LSTM's output."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import lightgbm
import numpy as np
from pydantic import BaseModel, TypeAdapter
from safetensors.torch import load_file, save_file

from ml.intent.features.events import Array
from ml.intent.features.inputs import IntentFeaturiser, IntentInputs
from ml.intent.learners.logistic import Logistic
from ml.intent.learners.networks import Dnn, Lstm, for_scoring
from ml.intent.learners.trees import IntentTrees

Learner = Literal["logistic", "dnn", "trees"]
Feed = Literal["score", "embedding"]


class Wiring(BaseModel):
    learner: Learner | None  # None passes on the LSTM's own score
    columns: list[str]
    feed: Feed | None = None
    lstm: int = 0  # which one feeds it

    def table(self, inputs: IntentInputs, encoded: list[Array]) -> Array:
        """`encoded` is each LSTM's encoding of the inputs."""
        if self.feed is None:
            return inputs.columns(self.columns)
        fed = encoded[self.lstm][:, -1:] if self.feed == "score" else encoded[self.lstm][:, :-1]
        return np.hstack([inputs.columns(self.columns), fed])


@dataclass(frozen=True)
class Member:
    wiring: Wiring
    fitted: Logistic | Dnn | IntentTrees | None

    def logit(self, inputs: IntentInputs, encoded: list[Array]) -> Array:
        table = self.wiring.table(inputs, encoded)
        return table[:, 0] if self.fitted is None else self.fitted.logit(table)


_WIRINGS = TypeAdapter(list[Wiring])


@dataclass(frozen=True)
class EnsembleScorer:
    members: list[Member]
    lstms: list[Lstm]

    @property
    def groups(self) -> set[str]:
        return {name.partition("/")[0] for member in self.members for name in member.wiring.columns}

    def encode(self, inputs: IntentInputs) -> list[Array]:
        return [lstm.encode(inputs.sequences) for lstm in self.lstms]

    def logit(self, inputs: IntentInputs, encoded: list[Array]) -> Array:
        return np.array([member.logit(inputs, encoded) for member in self.members], np.float64).mean(axis=0)

    def save(self, folder: Path) -> None:
        (folder / "members.json").write_bytes(_WIRINGS.dump_json([member.wiring for member in self.members]))
        for number, lstm in enumerate(self.lstms):
            save_file(lstm.state_dict(), folder / f"lstm-{number}.safetensors")
        for number, member in enumerate(self.members):
            stem = folder / f"member-{number}"
            match member.fitted:
                case Logistic():
                    stem.with_suffix(".json").write_text(member.fitted.model_dump_json(), encoding="utf-8")
                case Dnn():
                    save_file(member.fitted.state_dict(), stem.with_suffix(".safetensors"))
                case IntentTrees():
                    stem.with_suffix(".txt").write_text(member.fitted.booster.model_to_string(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, featuriser: IntentFeaturiser) -> Self:
        wirings = _WIRINGS.validate_json((folder / "members.json").read_bytes())
        lstms = []
        for number in sorted({wiring.lstm for wiring in wirings if wiring.feed}):
            lstms.append(for_scoring(Lstm(len(featuriser.vocabulary.tokens), featuriser.config)))
            lstms[-1].load_state_dict(load_file(folder / f"lstm-{number}.safetensors"))
        return cls([Member(wiring, _load(folder / f"member-{n}", wiring)) for n, wiring in enumerate(wirings)], lstms)


def _load(stem: Path, wiring: Wiring) -> Logistic | Dnn | IntentTrees | None:
    match wiring.learner:
        case "logistic":
            return Logistic.model_validate_json(stem.with_suffix(".json").read_bytes())
        case "dnn":
            network = for_scoring(Dnn(len(wiring.columns)))
            network.load_state_dict(load_file(stem.with_suffix(".safetensors")))
            return network
        case "trees":
            return IntentTrees(lightgbm.Booster(model_str=stem.with_suffix(".txt").read_text(encoding="utf-8")))
    return None
