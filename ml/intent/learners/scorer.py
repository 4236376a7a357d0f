"""The ensemble that scores intent. Each member is a learner on some columns, and perhaps on an LSTM's output."""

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


class MemberSpec(BaseModel):
    """What one member of the ensemble is, and what it reads.

    Attributes:
        learner: The kind of learner. None passes on the LSTM's own score.
        columns: The names of the input columns that it reads.
        feed: What it takes from an LSTM (section 4.3): its "score" for stacking, its "embedding", or nothing.
        lstm: The number of that LSTM.
    """

    learner: Learner | None
    columns: list[str]
    feed: Feed | None = None
    lstm: int = 0

    def table(self, inputs: IntentInputs, encoded: list[Array]) -> Array:
        """Return the member's input, with a row for each moment: its columns, and then what its LSTM feeds it.

        `encoded` has each LSTM's `Lstm.encode` of the inputs.
        """
        if self.feed is None:
            return inputs.columns(self.columns)
        fed = encoded[self.lstm][:, -1:] if self.feed == "score" else encoded[self.lstm][:, :-1]
        return np.hstack([inputs.columns(self.columns), fed])


@dataclass(frozen=True)
class Member:
    """A fitted learner, with the description of its input."""

    spec: MemberSpec
    fitted: Logistic | Dnn | IntentTrees | None

    def logit(self, inputs: IntentInputs, encoded: list[Array]) -> Array:
        """Return each moment's log-odds. `encoded` has each LSTM's `Lstm.encode` of the inputs."""
        table = self.spec.table(inputs, encoded)
        return table[:, 0] if self.fitted is None else self.fitted.logit(table)


_SPECS = TypeAdapter(list[MemberSpec])


@dataclass(frozen=True)
class EnsembleScorer:
    """Scores moments by the mean log-odds of its members. It holds the LSTMs that they share."""

    members: list[Member]
    lstms: list[Lstm]

    @property
    def groups(self) -> set[str]:
        """The groups of input columns that any member reads. The others need not be computed."""
        return {name.partition("/")[0] for member in self.members for name in member.spec.columns}

    def logit(self, inputs: IntentInputs, encoded: list[Array]) -> Array:
        """Return each moment's uncalibrated log-odds. `encoded` has each LSTM's `Lstm.encode` of the inputs."""
        return np.array([member.logit(inputs, encoded) for member in self.members], np.float64).mean(axis=0)

    def save(self, folder: Path) -> None:
        """Write `members.json` into an existing folder, with a file for each LSTM and each fitted learner."""
        (folder / "members.json").write_bytes(_SPECS.dump_json([member.spec for member in self.members]))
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
        """Read what `save` wrote. The featuriser gives the LSTMs' sizes."""
        specs = _SPECS.validate_json((folder / "members.json").read_bytes())
        lstms = []
        for number in sorted({spec.lstm for spec in specs if spec.feed}):
            lstms.append(for_scoring(Lstm(len(featuriser.vocabulary.tokens), featuriser.config)))
            lstms[-1].load_state_dict(load_file(folder / f"lstm-{number}.safetensors"))
        return cls([Member(spec, _load_learner(folder / f"member-{n}", spec)) for n, spec in enumerate(specs)], lstms)


def _load_learner(stem: Path, spec: MemberSpec) -> Logistic | Dnn | IntentTrees | None:
    match spec.learner:
        case "logistic":
            return Logistic.model_validate_json(stem.with_suffix(".json").read_bytes())
        case "dnn":
            network = for_scoring(Dnn(len(spec.columns)))
            network.load_state_dict(load_file(stem.with_suffix(".safetensors")))
            return network
        case "trees":
            return IntentTrees(lightgbm.Booster(model_str=stem.with_suffix(".txt").read_text(encoding="utf-8")))
    return None
