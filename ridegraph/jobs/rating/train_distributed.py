"""`torchrun -m ridegraph train`: the first process trains and writes, and the others share its networks' steps."""

from collections.abc import Callable

from ml.phine.distributed import assist, join_process_group, leading
from ml.phine.process_group import LostContactError
from ridegraph.errors import RideGraphError
from ridegraph.results import TrainResult


def train_distributed(train: Callable[[], TrainResult]) -> TrainResult | None:
    """Call `train` in the first process and return its result. In any other, assist the first and return None.

    Without `torchrun` there is one process, which just trains.

    Raises:
        RideGraphError: The first process lost contact with another.
    """
    group = None
    try:
        group = join_process_group()
        if group.size == 1:
            return train()
        if group.rank:
            assist(group)
            return None
        with leading(group):
            return train()
    except LostContactError as error:
        if group and group.rank:
            raise SystemExit(1) from None  # the first process says why, or else torchrun does
        raise RideGraphError(
            f"Lost contact with another process of this training, so no run was stored. Start it again. ({error})"
        ) from error
