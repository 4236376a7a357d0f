"""Training networks over the processes that `torchrun` starts.

The first runs the whole job. The others never see the workspace: for each piece of training it sends them the weights,
the graph and a shard of the rated rides, and then all take the same steps.
"""

import hashlib
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import torch
from torch import Tensor, distributed

from ml.errors import CannotTrainError
from ml.factors.bins import FactorVocabulary
from ml.factors.featuriser import RideTensors
from ml.phine.config import PhineConfig
from ml.phine.joint_training import LabelledRides, Progress, Trainer
from ml.phine.network import Phine
from ml.phine.process_group import LostContactError, ProcessGroup, in_contact

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.phine.context_pairs import Contexts

_LONGEST_WAIT = timedelta(days=1)  # the others wait while the first fits trees and writes
_LONGEST_STEP = timedelta(minutes=30)  # after which a host that does not answer counts as lost


@dataclass
class Leader:
    team: ProcessGroup
    replicas: list[str] = field(default_factory=list)  # each member's digest of the weights that it last trained
    is_listened_to: bool = True
    sent: "WeakSet[Contexts]" = field(default_factory=WeakSet)


leader: ContextVar[Leader | None] = ContextVar("leader", default=None)


def join_process_group() -> ProcessGroup:
    """Meet the other processes, if `torchrun` started several."""
    if not distributed.is_available() or not distributed.is_torchelastic_launched() or os.environ["WORLD_SIZE"] == "1":
        return ProcessGroup()
    on_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
    with in_contact():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo", timeout=_LONGEST_WAIT)
        return ProcessGroup(
            distributed.get_rank(), distributed.get_world_size(), distributed.new_group(timeout=_LONGEST_STEP)
        )


@contextmanager
def leading(team: ProcessGroup) -> Iterator[None]:
    """Within this, `run_trainer` shares its work with the team."""
    token = leader.set(lead := Leader(team))
    try:
        yield
    finally:
        leader.reset(token)
        if lead.is_listened_to:  # otherwise they learn of the end when this process does end
            with suppress(LostContactError):
                _send(None, *range(1, team.size))
            distributed.destroy_process_group()


def run_trainer(
    call: str,
    network: Phine,
    contexts: "Contexts | None",
    node_codes: Mapping[str, Tensor],
    progress: Progress,
    **arguments: Any,
) -> Any:
    """Call `warm_up` or `fit` of a `Trainer`, in every process of the team if there is one."""
    if not (lead := leader.get()):
        return getattr(Trainer(network, contexts, node_codes), call)(**arguments, progress=progress)
    size, rated = lead.team.size, {name: part for name, part in arguments.items() if isinstance(part, LabelledRides)}
    if any(len(part.rows) < size for part in rated.values()):
        raise CannotTrainError(f"There are fewer ratings to train or validate on than {size} processes. Start fewer.")
    check_gpus(network.context.weight.device)
    order = {
        "call": call,
        "arguments": {name: value for name, value in arguments.items() if name not in rated},
        "seed": int(torch.randint(2**62, ())),
        "on_gpu": network.context.weight.is_cuda,
        "config": network.config.model_dump_json(),
        "vocabularies": {name: own.model_dump_json() for name, own in network.vocabularies.items()},
        "nodes": network.nodes,
        "weights": network.state_dict(),
        "node_codes": dict(node_codes),
        "kind": contexts.kind if contexts else None,
        "graph": contexts.plain_graph() if contexts and contexts not in lead.sent else None,
    }
    lead.is_listened_to = False
    _send(order, *range(1, size))
    if contexts:
        lead.sent = WeakSet([contexts])
    for rank in range(1, size):
        _send({name: shard(part, rank, size) for name, part in rated.items()}, rank)
    arguments |= {name: LabelledRides(p.rides, p.rows[::size], p.rating[::size]) for name, p in rated.items()}
    try:
        result = getattr(Trainer(network, contexts, node_codes, lead.team), call)(**arguments, progress=progress)
    except CannotTrainError:  # which every member raises at the same step
        lead.is_listened_to = True
        raise
    lead.replicas, lead.is_listened_to = _digests(network, lead.team), True
    return result


def check_gpus(device: torch.device) -> None:
    """Each process takes the GPU of its own number on its host."""
    processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
    if device.type == "cuda" and (device.index or processes > gpus):
        raise CannotTrainError(
            f"Under torchrun each process takes a GPU of its own, from cuda:0 on. This host has {gpus} for {processes} "
            "processes. Start no more than that with --device cuda, and choose them with CUDA_VISIBLE_DEVICES."
        )


def assist(team: ProcessGroup) -> None:
    """Train as the first process asks, until it has no more to ask."""
    from ml.phine.context_pairs import Contexts

    contexts = None
    while order := _receive():
        config, device = PhineConfig.model_validate_json(order["config"]), torch.device("cpu")
        if order["on_gpu"]:
            torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        torch.manual_seed(order["seed"] + team.rank)
        vocabularies = {name: FactorVocabulary.model_validate_json(own) for name, own in order["vocabularies"].items()}
        network = Phine(vocabularies, order["nodes"], config).to(device)
        network.load_state_dict(order.pop("weights"))
        if order["graph"]:
            contexts = Contexts.from_plain_graph(order["kind"], order.pop("graph"), config, device)
        rated = {
            name: LabelledRides(RideTensors(**rides).to(device), rows.to(device), rating.to(device))
            for name, (rides, rows, rating) in _receive().items()
        }
        codes = {entity: own.to(device) for entity, own in order["node_codes"].items()}
        with suppress(CannotTrainError):  # the first process reports it
            work = getattr(Trainer(network, contexts if order["kind"] else None, codes, team), order["call"])
            work(**order["arguments"], **rated, progress=lambda done, total: None)
            _digests(network, team)
    distributed.destroy_process_group()


def shard(whole: LabelledRides, rank: int, size: int) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """A member's share of the rated rows, with the rows of the passengers who rode with them."""
    rows = whole.rows[rank::size]
    party = whole.rides.party[rows]
    kept = party[party >= 0].unique()
    rides = {name: values[kept] for name, values in vars(whole.rides).items()}
    rides["party"] = torch.searchsorted(kept, rides["party"]).where(torch.isin(rides["party"], kept), -1)
    return rides, torch.searchsorted(kept, rows.contiguous()), whole.rating[rank::size].clone()


def _digests(network: Phine, team: ProcessGroup) -> list[str]:
    digest = hashlib.sha256()
    for weights in network.state_dict().values():
        digest.update(weights.cpu().contiguous().numpy().data)
    return [bytes(own.tolist()).hex() for own in team.gathered(torch.tensor(list(digest.digest())))]


def _send(content: object, *ranks: int) -> None:
    torch.save(content, stream := io.BytesIO())
    message = torch.frombuffer(stream.getbuffer(), dtype=torch.uint8)
    with in_contact():
        for rank in ranks:
            distributed.send(torch.tensor([len(message)]), rank)
            distributed.send(message, rank)


def _receive() -> Any:
    """Only tensors and plain values, never an object that could run code."""
    with in_contact():
        distributed.recv(length := torch.tensor([0]), 0)
        distributed.recv(message := torch.empty(int(length), dtype=torch.uint8), 0)
    return torch.load(io.BytesIO(message.numpy().data), "cpu", weights_only=True)
