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
from ml.phine.schedule import Schedule, find_schedule

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.phine.context_pairs import ContextSampler

_SKETCH_SIZE = 4


@dataclass(frozen=True)
class PhineEnsemble:
    """Networks that share one warm-up on the graph, and then learn the ratings with different random numbers.

    Attributes:
        members: The networks.
        sketches: [nodes + 1, 4] by entity, the leading principal components of each node's embedding after the warm-up.
            The trees take them as features. The last row is zero and serves newcomers. It is empty for a model that
            does not use the graph.
    """

    members: list[Phine]
    sketches: Mapping[str, Tensor]

    @classmethod
    def warmed_up(
        cls,
        network: Phine,
        contexts: "ContextSampler | None",
        node_codes: Mapping[str, Tensor],
        progress: Callable[[str, int, int], None],
        *,
        patterns_only: bool,
        share: float = 1.0,
    ) -> Self:
        """Train `network` on the graph alone, and return it as an ensemble of one.

        It has seen no rating, so trees may be fitted on its embeddings. The arguments are those of `Trainer` and
        `Trainer.warm_up`.
        """
        report = partial(progress, "patterns")
        run_trainer("warm_up", network, contexts, node_codes, report, patterns_only=patterns_only, share=share)
        return cls([network], {entity: _sketch(network, entity, codes) for entity, codes in node_codes.items()})

    def fitted(
        self,
        count: int,
        contexts: "ContextSampler | None",
        node_codes: Mapping[str, Tensor],
        train: LabelledRides,
        stop: LabelledRides | Schedule,
        progress: Callable[[str, int, int], None],
    ) -> tuple[Self, Schedule, LossCurves]:
        """Train `count` copies of this warmed-up network on the ratings.

        The first member follows `stop` if that is a schedule, and otherwise finds one on those validation rides. The
        others get new random weights wherever the patterns train none, and follow the same schedule.

        Returns:
            The ensemble, the schedule, and the first member's losses.
        """
        members = [self.members[0], *(copy.deepcopy(self.members[0]) for _ in range(count - 1))]
        fit = partial(run_trainer, "fit", contexts=contexts, node_codes=node_codes, train=train)
        first_fit = partial(fit, progress=partial(progress, "ratings"))
        if isinstance(stop, Schedule):
            schedule, curves = stop, first_fit(members[0], stop=stop.epochs, restraint_share=stop.restraint_share)
        else:
            members[0], schedule, curves = find_schedule(members[0], first_fit, len(train.rows), stop)
        for number, member in enumerate(members[1:], 2):
            member.redraw_head()
            report = partial(progress, f"member {number}")
            fit(member, progress=report, stop=schedule.epochs, restraint_share=schedule.restraint_share)
        return replace(self, members=members), schedule, curves

    def outputs(self, rides: RideTensors) -> NDArray[np.float32]:
        """Return ratings and unhappy log-odds, [members, rows, 2]."""
        rides = rides.to(self.device)
        rows = torch.arange(len(rides.route), device=self.device)
        return torch.stack([predict(member, rides, rows) for member in self.members]).cpu().numpy()

    @torch.no_grad()
    def embeddings(self, rides: RideTensors, entities: Collection[str]) -> list[dict[str, Tensor]]:
        """Return each member's embeddings [rows, size] of the rides' `entities`, as `Phine.embed` gives them.

        With `outputs_from_embeddings`, this is `outputs` in two stages, so that a caller who changes one entity's
        factors can keep the embeddings of the others.
        """
        rides = rides.to(self.device)
        (batch,) = ride_batches(rides, [torch.arange(len(rides.route), device=self.device)])
        return [{entity: member.embed(entity, rides, batch) for entity in entities} for member in self._in_eval_mode]

    @torch.no_grad()
    def outputs_from_embeddings(
        self, embeddings: list[dict[str, Tensor]], start: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Return ratings and unhappy log-odds, [members, rows, 2], from embeddings and the first estimate [rows, 2]."""
        base, members = torch.from_numpy(start).to(self.device), zip(self._in_eval_mode, embeddings, strict=True)
        outputs = [torch.stack(member.predict_from_embeddings(embedded, base), dim=1) for member, embedded in members]
        return torch.stack(outputs).cpu().numpy()

    @property
    def _in_eval_mode(self) -> list[Phine]:
        return [member.eval() if member.training else member for member in self.members]

    def sketch(self, rides: RideTensors) -> NDArray[np.float32]:
        """Return the `sketches` of each row's driver, passenger and pickup spot side by side, [rows, 12]."""
        nodes = {"driver": rides.driver_node, "passenger": rides.passenger_node, "spot": rides.route[:, 0]}
        return torch.cat([self.sketches[entity][nodes[entity]] for entity in ENTITIES], dim=1).numpy()

    @property
    def device(self) -> torch.device:
        """The device that holds the networks."""
        return self.members[0].output.weight.device

    def save(self, folder: Path) -> None:
        """Write each member's weights, and the sketches, into `folder` as safetensors files."""
        for i, member in enumerate(self.members):
            # On CUDA an LSTM's weights are views of one buffer, which safetensors refuses. Their copies are not.
            weights = {name: value.cpu() for name, value in member.state_dict().items()}
            _save(weights, _weights_file(folder, i))
        _save(dict(self.sketches), folder / "sketches.safetensors")

    @classmethod
    def load(
        cls, folder: Path, count: int, featuriser: RatingFeaturiser, config: PhineConfig, device: torch.device
    ) -> Self:
        """Read the `count` networks that `save` wrote, onto `device`."""
        with torch.random.fork_rng(devices=[]):  # the initial weights must not use up the caller's random numbers
            members = [new_network(featuriser, config) for _ in range(count)]
        for i, member in enumerate(members):
            weights = safetensors.torch.load_file(_weights_file(folder, i))
            weights.pop("spot_codes", None)  # only runs of format 1 hold it
            member.load_state_dict(weights, assign=True)  # mapped from the file, so only rows in use take memory
        file = folder / "sketches.safetensors"
        sketches = safetensors.torch.load_file(file) if file.exists() else {}
        return cls([member.to(device) for member in members], sketches)


def new_network(featuriser: RatingFeaturiser, config: PhineConfig) -> Phine:
    """Return an untrained network that fits the featuriser's bins and nodes."""
    return Phine(featuriser.vocabularies, {entity: len(ids) for entity, ids in featuriser.nodes.items()}, config)


@torch.no_grad()
def _sketch(network: Phine, entity: str, codes: Tensor) -> Tensor:
    """Project an entity's embeddings on their leading principal components, and add a row of zeros for newcomers."""
    embeddings = network.encoders[entity](codes, torch.arange(len(codes), device=codes.device)).cpu()
    centred = embeddings.sub_(embeddings.mean(dim=0))
    components = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -_SKETCH_SIZE:]
    return torch.nn.functional.pad(centred @ components, (0, 0, 0, 1))


def _save(tensors: dict[str, Tensor], file: Path) -> None:
    """Write tensors without a copy in memory, to a file with the permissions that the run's other files get."""
    file.touch()
    usual = file.stat().st_mode
    try:
        safetensors.torch.save_file(tensors, file)
    except safetensors.SafetensorError as error:  # as when the disk is full
        raise OSError(f"{file} could not be written: {error}") from error
    file.chmod(usual)


def _weights_file(folder: Path, member: int) -> Path:
    return folder / (f"weights-{member}.safetensors" if member else "weights.safetensors")
