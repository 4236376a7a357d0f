"""Training networks over the processes that `torchrun` starts.

The first process runs the whole job. The others never see the workspace: for each piece of training the first sends
them the weights, the graph and a shard of the rated rides, and then all take the same steps.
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
from ml.phine.process_group import LostContactError, ProcessGroup, detect_lost_contact

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.phine.context_pairs import ContextSampler

_LONGEST_WAIT = timedelta(days=1)  # the others wait while the first fits trees and writes
_LONGEST_STEP = timedelta(minutes=30)  # after which a host that does not answer counts as lost


@dataclass
class Leader:
    """What the first process keeps while it leads the others.

    Attributes:
        group: All the processes.
        replicas: Each process's digest of the weights that it last trained. They should all be equal.
        others_are_waiting: Whether the others wait for a message, rather than being in the middle of a task.
        graphs_sent: The sampler whose graph the others already hold, if any.
    """

    group: ProcessGroup
    replicas: list[str] = field(default_factory=list)
    others_are_waiting: bool = True
    graphs_sent: "WeakSet[ContextSampler]" = field(default_factory=WeakSet)


leader: ContextVar[Leader | None] = ContextVar("leader", default=None)


def join_process_group() -> ProcessGroup:
    """Connect to the other processes if `torchrun` started several, or else return a group of one.

    Raises:
        LostContactError: Another process cannot be reached.
    """
    if not distributed.is_available() or not distributed.is_torchelastic_launched() or os.environ["WORLD_SIZE"] == "1":
        return ProcessGroup()
    on_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
    # Otherwise NCCL's watchdog ends the process on lost contact, where it should raise an error that can be explained.
    os.environ.setdefault("TORCH_NCCL_BLOCKING_WAIT", "1")
    with detect_lost_contact():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo", timeout=_LONGEST_WAIT)
        return ProcessGroup(
            distributed.get_rank(), distributed.get_world_size(), distributed.new_group(timeout=_LONGEST_STEP)
        )


@contextmanager
def leading(group: ProcessGroup) -> Iterator[None]:
    """Make `run_trainer` share its work with `group` within this block, and dismiss the other processes at its end."""
    lead = Leader(group)
    token = leader.set(lead)
    try:
        yield
    finally:
        leader.reset(token)
        if lead.others_are_waiting:  # otherwise they learn of the end when this process does end
            with suppress(LostContactError):
                _send(None, *range(1, group.size))
            distributed.destroy_process_group()


def run_trainer(
    method: str,
    network: Phine,
    contexts: "ContextSampler | None",
    node_codes: Mapping[str, Tensor],
    progress: Progress,
    **arguments: Any,
) -> Any:
    """Call a method of a new `Trainer`, in every process if this one leads a group, and return its result here.

    Args:
        method: "warm_up" or "fit".
        network: The network to train, in place.
        contexts: The source of pairs for pattern steps, if there are to be any.
        node_codes: [nodes, factors] by entity, the binned factors of the graph's nodes.
        progress: Called in this process alone.
        **arguments: Those of the method. Each `LabelledRides` is divided among the processes.

    Raises:
        CannotTrainError: There are more processes than ratings or GPUs, or training diverged.
    """
    if not (lead := leader.get()):
        return getattr(Trainer(network, contexts, node_codes), method)(**arguments, progress=progress)
    size, rated = lead.group.size, {name: part for name, part in arguments.items() if isinstance(part, LabelledRides)}
    if any(len(part.rows) < size for part in rated.values()):
        raise CannotTrainError(f"There are fewer ratings to train or validate on than {size} processes. Start fewer.")
    check_gpus(network.context.weight.device)
    task = {
        "method": method,
        "arguments": {name: value for name, value in arguments.items() if name not in rated},
        "seed": int(torch.randint(2**62, ())),
        "on_gpu": network.context.weight.is_cuda,
        "config": network.config.model_dump_json(),
        "vocabularies": {name: bins.model_dump_json() for name, bins in network.vocabularies.items()},
        "nodes": network.nodes,
        "weights": network.state_dict(),
        "node_codes": dict(node_codes),
        "kind": contexts.kind if contexts else None,
        "graph": contexts.plain_graph() if contexts and contexts not in lead.graphs_sent else None,
    }
    lead.others_are_waiting = False
    _send(task, *range(1, size))
    if contexts:
        lead.graphs_sent = WeakSet([contexts])
    for rank in range(1, size):
        _send({name: shard(part, rank, size) for name, part in rated.items()}, rank)
    arguments |= {name: LabelledRides(p.rides, p.rows[::size], p.rating[::size]) for name, p in rated.items()}
    try:
        result = getattr(Trainer(network, contexts, node_codes, lead.group), method)(**arguments, progress=progress)
    except CannotTrainError:  # which every process raises at the same step
        lead.others_are_waiting = True
        raise
    lead.replicas, lead.others_are_waiting = _digests(network, lead.group), True
    return result


def check_gpus(device: torch.device) -> None:
    """Raise `CannotTrainError` unless each process on this host can take the GPU of its own number."""
    processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
    if device.type == "cuda" and (device.index or processes > gpus):
        raise CannotTrainError(
            f"Under torchrun each process takes a GPU of its own, from cuda:0 on. This host has {gpus} for {processes} "
            "processes. Start no more than that with --device cuda, and choose them with CUDA_VISIBLE_DEVICES."
        )


def assist(group: ProcessGroup) -> None:
    """Carry out the tasks that the first process sends, until it has no more. Every other process runs this."""
    from ml.phine.context_pairs import ContextSampler

    contexts = None
    while task := _receive():
        config, device = PhineConfig.model_validate_json(task["config"]), torch.device("cpu")
        if task["on_gpu"]:
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        torch.manual_seed(task["seed"] + group.rank)
        vocabularies = {name: FactorVocabulary.model_validate_json(raw) for name, raw in task["vocabularies"].items()}
        network = Phine(vocabularies, task["nodes"], config).to(device)
        network.load_state_dict(task.pop("weights"))
        if task["graph"]:
            contexts = ContextSampler.from_plain_graph(task["kind"], task.pop("graph"), config, device)
        rated = {
            name: LabelledRides(RideTensors(**rides).to(device), rows.to(device), rating.to(device))
            for name, (rides, rows, rating) in _receive().items()
        }
        codes = {entity: sent_codes.to(device) for entity, sent_codes in task["node_codes"].items()}
        with suppress(CannotTrainError):  # the first process reports it
            work = getattr(Trainer(network, contexts if task["kind"] else None, codes, group), task["method"])
            work(**task["arguments"], **rated, progress=lambda done, total: None)
            _digests(network, group)
    distributed.destroy_process_group()


def shard(whole: LabelledRides, rank: int, size: int) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """Return one process's share of the rated rows, with the rows of the passengers who rode with them.

    Returns:
        The fields of a `LabelledRides`, renumbered, with the `RideTensors` as a dictionary so that it can be sent.
    """
    rows = whole.rows[rank::size]
    party = whole.rides.party[rows]
    kept = party[party >= 0].unique()
    rides = {name: values[kept] for name, values in vars(whole.rides).items()}
    rides["party"] = torch.searchsorted(kept, rides["party"]).where(torch.isin(rides["party"], kept), -1)
    return rides, torch.searchsorted(kept, rows.contiguous()), whole.rating[rank::size].clone()


def _digests(network: Phine, group: ProcessGroup) -> list[str]:
    """Return each process's SHA-256 of its weights."""
    digest = hashlib.sha256()
    for weights in network.state_dict().values():
        digest.update(weights.cpu().contiguous().numpy().data)
    return [bytes(each.tolist()).hex() for each in group.gather(torch.tensor(list(digest.digest())))]


def _send(content: object, *ranks: int) -> None:
    torch.save(content, stream := io.BytesIO())
    message = torch.frombuffer(stream.getbuffer(), dtype=torch.uint8)
    with detect_lost_contact():
        for rank in ranks:
            distributed.send(torch.tensor([len(message)]), rank)
            distributed.send(message, rank)


def _receive() -> Any:
    """Receive a message from the first process: only tensors and plain values, never an object that could run code."""
    with detect_lost_contact():
        distributed.recv(length := torch.tensor([0]), 0)
        distributed.recv(message := torch.empty(int(length), dtype=torch.uint8), 0)
    return torch.load(io.BytesIO(message.numpy().data), "cpu", weights_only=True)
