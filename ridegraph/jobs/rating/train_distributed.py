"""`torchrun -m ridegraph train`: the first process trains and writes, and the others share its networks' steps."""

from collections.abc import Callable

from ml.phine.distributed import assist, join_process_group, leading
from ml.phine.process_group import LostContactError
from ridegraph.errors import RideGraphError
from ridegraph.results import TrainResult


def train_distributed(train: Callable[[], TrainResult]) -> TrainResult | None:
    """None in a process that only assisted. Without `torchrun`, it just trains."""
    team = None
    try:
        if (team := join_process_group()).size == 1:
            return train()
        if team.rank:
            assist(team)
            return None
        with leading(team):
            return train()
    except LostContactError as error:
        if team and team.rank:
            raise SystemExit(1) from None  # the first process says why, or else torchrun does
        raise RideGraphError(
            f"Lost contact with another process of this training, so no run was stored. Start it again. ({error})"
        ) from error
