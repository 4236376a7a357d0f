"""A seed ensemble of PHINE networks, or of a baseline with the same architecture."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from ml.factors.featuriser import RatingFeaturiser, RideTensors
from ml.history.data import ENTITIES
from ml.phine.batches import ride_batches
from ml.phine.config import PhineConfig
from ml.phine.distributed import run_trainer
from ml.phine.joint_training import LabelledRides, LossCurves, predict
from ml.phine.network import Phine

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.phine.context_pairs import Contexts

_SKETCH_SIZE = 4


@dataclass(frozen=True)
class PhineEnsemble:
    members: list[Phine]
    sketches: Mapping[str, Tensor]  # by entity: [nodes + 1, _SKETCH_SIZE], the last row for a newcomer

    @classmethod
    def warmed_up(
        cls,
        network: Phine,
        contexts: "Contexts | None",
        node_codes: Mapping[str, Tensor],
        progress: Callable[[str, int, int], None],
        *,
        alone: bool,
        share: float = 1.0,
    ) -> Self:
        """One network that has seen the graph and no rating, so that trees may be fitted on its embeddings."""
        run_trainer("warm_up", network, contexts, node_codes, partial(progress, "patterns"), alone=alone, share=share)
        return cls([network], {entity: _sketch(network, entity, codes) for entity, codes in node_codes.items()})

    def fitted(
        self,
        count: int,
        contexts: "Contexts | None",
        node_codes: Mapping[str, Tensor],
        train: LabelledRides,
        stop: LabelledRides | int,
        progress: Callable[[str, int, int], None],
    ) -> tuple[Self, LossCurves]:
        """Members that go on from this warm-up. The first stops early, and the others train for as long as it did."""
        members = [self.members[0], *(copy.deepcopy(self.members[0]) for _ in range(count - 1))]
        fit = partial(run_trainer, "fit", contexts=contexts, node_codes=node_codes, train=train)
        curves = fit(members[0], progress=partial(progress, "ratings"), stop=stop)
        for number, member in enumerate(members[1:], 2):
            member.redraw_head()
            fit(member, progress=partial(progress, f"member {number}"), stop=curves.epochs)
        return replace(self, members=members), curves

    def outputs(self, rides: RideTensors) -> NDArray[np.float32]:
        """[members, rows, 2]: the rating, and the log-odds that it is an unhappy one."""
        rides = rides.to(self.device)
        rows = torch.arange(len(rides.route), device=self.device)
        return torch.stack([predict(member, rides, rows) for member in self.members]).cpu().numpy()

    @torch.no_grad()
    def vectors(self, rides: RideTensors, entities: Collection[str]) -> list[dict[str, Tensor]]:
        """The first half of `outputs`: what each member makes of some of a ride's entities."""
        rides = rides.to(self.device)
        (batch,) = ride_batches(rides, [torch.arange(len(rides.route), device=self.device)])
        return [{entity: own.vector(entity, rides, batch) for entity in entities} for own in self._for_scoring]

    @torch.no_grad()
    def judged(self, vectors: list[dict[str, Tensor]], start: NDArray[np.float32]) -> NDArray[np.float32]:
        """The second half."""
        base, members = torch.from_numpy(start).to(self.device), zip(self._for_scoring, vectors, strict=True)
        return torch.stack([torch.stack(member.judge(own, base), dim=1) for member, own in members]).cpu().numpy()

    @property
    def _for_scoring(self) -> list[Phine]:
        return [member.eval() if member.training else member for member in self.members]

    def sketch(self, rides: RideTensors) -> NDArray[np.float32]:
        """[rows, columns]: the leading components of the embeddings of each row's driver, passenger and pickup."""
        nodes = {"driver": rides.driver_node, "passenger": rides.passenger_node, "spot": rides.route[:, 0]}
        return torch.cat([self.sketches[entity][nodes[entity]] for entity in ENTITIES], dim=1).numpy()

    @property
    def device(self) -> torch.device:
        return self.members[0].output.weight.device

    def save(self, folder: Path) -> None:
        for i, member in enumerate(self.members):
            # On CUDA an LSTM's weights are views of one buffer, which safetensors refuses. Their copies are not.
            weights = {name: value.cpu() for name, value in member.state_dict().items()}
            _weights_file(folder, i).write_bytes(safetensors.torch.save(weights))
        (folder / "sketches.safetensors").write_bytes(safetensors.torch.save(dict(self.sketches)))

    @classmethod
    def load(
        cls, folder: Path, count: int, featuriser: RatingFeaturiser, config: PhineConfig, device: torch.device
    ) -> Self:
        with torch.random.fork_rng(devices=[]):  # the initial weights must not use up the caller's random numbers
            members = [new_network(featuriser, config) for _ in range(count)]
        for i, member in enumerate(members):
            weights = safetensors.torch.load_file(_weights_file(folder, i))
            weights.pop("spot_codes", None)  # format 1
            member.load_state_dict(weights)
        sketches = folder / "sketches.safetensors"
        found = safetensors.torch.load_file(sketches) if sketches.exists() else {}
        return cls([member.to(device) for member in members], found)


def new_network(featuriser: RatingFeaturiser, config: PhineConfig) -> Phine:
    return Phine(featuriser.vocabularies, {entity: len(ids) for entity, ids in featuriser.nodes.items()}, config)


@torch.no_grad()
def _sketch(network: Phine, entity: str, codes: Tensor) -> Tensor:
    vectors = network.encoders[entity](codes, torch.arange(len(codes), device=codes.device)).cpu()
    centred = vectors.sub_(vectors.mean(dim=0))
    components = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -_SKETCH_SIZE:]
    return torch.nn.functional.pad(centred @ components, (0, 0, 0, 1))


def _weights_file(folder: Path, member: int) -> Path:
    return folder / (f"weights-{member}.safetensors" if member else "weights.safetensors")
