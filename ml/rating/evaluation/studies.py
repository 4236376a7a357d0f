"""The paper's two studies of PHINE's design: which patterns to use, and which layers.

Both choose on validation rides, and train single networks.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

from ml.rating.evaluation.comparison import ModelComparer, ModelTrial

_LAST_LAYER = 16
_DEPTHS = range(5)


@dataclass(frozen=True)
class Variant:
    """One design that a study tried.

    Attributes:
        name: Its name in messages.
        labels: The columns that name it in the study's table.
        settings: The settings under `[phine]` that give it.
        trial: Its results.
    """

    name: str
    labels: dict[str, Any]
    settings: dict[str, Any]
    trial: ModelTrial


def select_patterns(comparer: ModelComparer) -> tuple[list[Variant], Variant]:
    """Try no pattern, each pattern alone, and then the patterns added one by one, best first (Figure 7).

    Returns:
        All the variants, and the last one before the validation error first fails to fall.
    """
    graph = comparer.splits[0][1]
    names = [name for name in graph.pattern_starts if any(edges[1] == name for edges in graph.edge_types)]

    def variant(step: str, chosen: list[str]) -> Variant:
        mix = {name: float(name in chosen) for name in graph.pattern_starts}
        settings = {"pattern_mix": mix} if chosen else {"pattern_weight": 0, "warm_up_steps": 0}
        name = " + ".join(chosen) or "none"
        return _variant(comparer, name, {"step": step, "patterns": name}, settings)

    none = variant("alone", [])
    alone = sorted((variant("alone", [name]) for name in names), key=lambda tried: tried.trial.validation_mse)
    order = [tried.name for tried in alone]
    added = [variant("added", order[:count]) for count in range(2, len(order) + 1)]
    chosen = none
    for grown in (*alone[:1], *added):
        if grown.trial.validation_mse >= chosen.trial.validation_mse:
            break
        chosen = grown
    return [none, *alone, *added], chosen


def vary_architecture(comparer: ModelComparer) -> tuple[list[Variant], Variant]:
    """Try 0 to 4 hidden layers with each way of combining passengers and spots (Table IV).

    Layers double in width upwards from the last, and an embedding is half as wide as the first.

    Returns:
        All the variants, and the one with the least validation error.
    """
    variants = []
    for depth, combine in product(_DEPTHS, ("max", "sum", "lstm")):
        layers = [_LAST_LAYER * 2**i for i in reversed(range(depth))]
        settings = {"combine": combine, "layers": layers, "embedding_size": max(layers, default=_LAST_LAYER) // 2}
        shape = "-".join(map(str, layers)) or "none"
        variants.append(
            _variant(comparer, f"{combine}, layers {shape}", {"layers": shape, "combine": combine}, settings)
        )
    return variants, min(variants, key=lambda tried: tried.trial.validation_mse)


def _variant(comparer: ModelComparer, name: str, labels: dict[str, Any], settings: dict[str, Any]) -> Variant:
    return Variant(name, labels, settings, comparer.trial(f"Trying {name}", "phine", members=1, **settings))
