"""The paper's two studies of PHINE's design. Both choose on validation rides, and train single networks."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from ml.rating.evaluation.comparison import ModelComparer, ModelTrial

_LAST_LAYER = 16
_DEPTHS = range(5)


@dataclass(frozen=True)
class Variant:
    name: str
    labels: dict[str, Any]  # the columns that name it
    settings: dict[str, Any]  # under [phine]
    trial: ModelTrial


def select_patterns(bench: ModelComparer) -> tuple[list[Variant], Variant]:
    """Figure 7: none, each alone, then added best first. The choice is where the error first fails to fall."""
    graph = bench.splits[0][1]
    names = [name for name in graph.pattern_starts if any(edges[1] == name for edges in graph.edge_types)]

    def variant(step: str, chosen: list[str]) -> Variant:
        mix = {name: float(name in chosen) for name in graph.pattern_starts}
        settings = {"pattern_mix": mix} if chosen else {"pattern_weight": 0, "warm_up_steps": 0}
        name = " + ".join(chosen) or "none"
        return _variant(bench, name, {"step": step, "patterns": name}, settings)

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


def vary_architecture(bench: ModelComparer) -> tuple[list[Variant], Variant]:
    """Table IV: layers double upwards from the last, and an embedding is half as wide as the first."""
    variants = []
    for depth, combine in product(_DEPTHS, ("max", "sum", "lstm")):
        layers = [_LAST_LAYER * 2**i for i in reversed(range(depth))]
        settings = {"combine": combine, "layers": layers, "embedding_size": max(layers, default=_LAST_LAYER) // 2}
        shape = "-".join(map(str, layers)) or "none"
        variants.append(_variant(bench, f"{combine}, layers {shape}", {"layers": shape, "combine": combine}, settings))
    return variants, min(variants, key=lambda tried: tried.trial.validation_mse)


def _variant(bench: ModelComparer, name: str, labels: dict[str, Any], settings: dict[str, Any]) -> Variant:
    return Variant(name, labels, settings, bench.trial(f"Trying {name}", "phine", members=1, **settings))
