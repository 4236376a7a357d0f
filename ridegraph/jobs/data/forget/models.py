"""Taking out of a run's model the values that it copied from the people who are erased.

Bin edges, the knots of the linear model and the thresholds of the trees are taken from the training data. Each that was
theirs moves to a neighbouring value of someone else, so the model treats everyone else's values as it did.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ml.history.data import PEOPLE
from ridegraph.jobs.data.forget.prose import Censor
from ridegraph.jobs.data.forget.traces import Numbers, Traces

Cleaned = Iterator[tuple[Path, bytes]]  # each file that changes, with its new content
_UNBINNED = ["start_lat", "start_lon", "end_lat", "end_lon", "start_time"]  # they follow in `Featuriser.table`


def cleaned_model(run: Path, traces: Traces, censor: Censor) -> Cleaned:
    """Yield each file of a rating or intent run's model that changes, with its new content.

    A folder of scores has no model, and yields nothing.
    """
    if not (file := run / "model.json").exists():
        return
    model = json.loads(file.read_bytes())
    before = json.dumps(model)
    clean = _intent_model if "featuriser" in model else _rating_model
    yield from clean(run, model, traces, censor)
    if (after := json.dumps(model)) != before:
        yield file, after.encode()


def _rating_model(run: Path, model: dict[str, Any], traces: Traces, censor: Censor) -> Cleaned:
    """Clean the bins and the linear model in `model`, in place, and yield the files of trees that change."""
    vocabularies = model["vocabularies"]
    for bins in (bins for vocabulary in vocabularies.values() for bins in vocabulary["factors"]):
        if bins.get("labels"):
            bins["labels"] = _renamed(bins["name"], bins["labels"], traces, censor)
        elif bins.get("edges"):
            numbers = traces.numbers_of(bins["name"])
            bins["edges"] = [numbers.moved_cut(edge) if numbers.includes(edge) else edge for edge in bins["edges"]]
    binned = [bins for entity in (*PEOPLE, "ride") for bins in vocabularies[entity]["factors"]]
    names = [None if bins.get("labels") else bins["name"] for bins in binned] + _UNBINNED
    columns = {column: traces.numbers_of(name).as_float32() for column, name in enumerate(names) if name}
    for term in (model.get("trend") or {}).get("terms", ()):
        if term["column"] in columns:
            _move_knots(term, columns[term["column"]])
    for file in sorted(run.glob("trees-*.txt")):
        yield from _trees(file, columns)


def _intent_model(run: Path, model: dict[str, Any], traces: Traces, censor: Censor) -> Cleaned:
    """Clean the labels in `model`, in place, and yield the files of its members that change.

    Members name their inputs after labels, and the two must go on matching.
    """
    vocabulary = model["featuriser"]["vocabulary"]
    inputs: dict[str, str] = {}  # the new name of each input that is named after an erased label
    lists = [(name, labels, f"profile/{name}=") for name, labels in vocabulary["labels"].items()]
    lists += [("category", vocabulary["visited"], "visits/to "), ("category", vocabulary["categories"], "")]
    for name, labels, prefix in lists:
        renamed = _renamed(name, labels, traces, censor)
        inputs |= {prefix + old: prefix + new for old, new in zip(labels, renamed, strict=True) if old != new}
        labels[:] = renamed
    members = json.loads((run / "members.json").read_bytes())
    for number, member in enumerate(members):
        if member["learner"] == "trees":
            columns = {column: traces.numbers_of(name).as_float32() for column, name in enumerate(member["columns"])}
            yield from _trees(run / f"member-{number}.txt", columns)
    cleaned = [member | {"columns": [inputs.get(name, name) for name in member["columns"]]} for member in members]
    if cleaned != members:
        yield run / "members.json", json.dumps(cleaned).encode()


def _renamed(column: str, labels: list[str], traces: Traces, censor: Censor) -> list[str]:
    """Return the labels with a stand-in for each erased one, since a model finds a label by its position."""
    return [censor.stand_in(label) if traces.has_label(column, label) else label for label in labels]


def _move_knots(term: dict[str, Any], numbers: Numbers) -> None:
    """Replace each erased knot with the kept values on either side, at the heights that the line had there."""
    knots, heights = np.array(term["knots"]), np.array(term["heights"])
    if not (erased := numbers.includes(knots)).any():
        return
    neighbours = [value for knot in knots[erased] for value in numbers.kept_around(knot)]
    moved = sorted({*knots[~erased].tolist(), *neighbours})
    line = np.column_stack([np.interp(moved, knots, output) for output in heights[:-1].T]) if moved else heights[-1:]
    term.update(knots=moved or [0.0], heights=[*line.tolist(), heights[-1].tolist()])


def _trees(file: Path, columns: dict[int, Numbers]) -> Cleaned:
    """Yield a LightGBM model's file, if it changes, with its thresholds moved and its ranges removed.

    A threshold lies midway between two values of the data, and the header has each column's least and greatest.
    """

    def moved_cut(column: str, cut: str) -> str:
        moved = columns.get(int(column), Numbers()).moved_cut(float(cut))
        return cut if moved == float(cut) else repr(moved)

    def moved_cuts(tree: re.Match[str]) -> str:
        return tree[1] + " ".join(map(moved_cut, tree[2].split(), tree[3].split()))

    text = file.read_text(encoding="utf-8")
    cleaned = re.sub(r"(split_feature=(.*)\nsplit_gain=.*\nthreshold=)(.*)", moved_cuts, text)
    cleaned = re.sub(r"(?<=\nfeature_infos=).*", lambda ranges: re.sub(r"\S+", "none", ranges[0]), cleaned)
    if cleaned != text:  # predicting reads no range, and LightGBM counts the trees' sizes again
        import lightgbm  # it takes seconds to import, and every command uses this module

        booster = lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", cleaned))
        yield file, booster.model_to_string().encode()
