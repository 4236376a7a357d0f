"""A model's outputs for the same rides under many changes to their factors."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ml.rating.factors import Change, Factors
from ml.rating.model import RatingModel

_BATCH_ROWS = 40_000


def what_if(
    model: RatingModel, factors: Factors, changes: Sequence[Change], progress: Callable[[int, int], None]
) -> NDArray[np.float32]:
    """[changes, members, rows, 2]: the rating and the log-odds of an unhappy one, less those of the unchanged rides."""
    changes, rows, parts = [{}, *changes], len(factors.ids), []
    step = max(_BATCH_ROWS // rows, 1)
    for first in range(0, len(changes), step):
        progress(first, len(changes))
        outputs = model.outputs(factors.varied(changes[first : first + step]))
        parts.append(outputs.reshape(len(outputs), -1, rows, 2).swapaxes(0, 1))
    outputs = np.concatenate(parts)
    outputs[..., 0] = outputs[..., 0].clip(1, 5)
    return outputs[1:] - outputs[0]
