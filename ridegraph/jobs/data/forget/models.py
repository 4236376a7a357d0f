"""A run's model, without the values that it copied from the people who are erased.

Bin edges, the knots of the linear model and the thresholds of the trees are taken from the training data. Each that
was theirs moves to a neighbouring value of someone else, so the model treats everyone else's values as it did.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

from ml.history.data import PEOPLE
from ridegraph.jobs.data.forget.prose import Censor
from ridegraph.jobs.data.forget.traces import Numbers, Traces

Cleaned = Iterator[tuple[Path, bytes]]  # each file that changes, with its new content
_UNBINNED = ["start_lat", "start_lon", "end_lat", "end_lon", "start_time"]  # they follow in `Featuriser.table`


def cleaned_model(run: Path, traces: Traces, censor: Censor) -> Cleaned:
    """Of a rating run or an intent run. A folder of scores has no model."""
    if not (file := run / "model.json").exists():
        return
    model = json.loads(file.read_bytes())
    before = json.dumps(model)
    yield from (_intent_model if "featuriser" in model else _rating_model)(run, model, traces, censor)
    if (after := json.dumps(model)) != before:
        yield file, after.encode()


def _rating_model(run: Path, model: dict[str, Any], traces: Traces, censor: Censor) -> Cleaned:
    """Changes `model`, and yields the trees."""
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
    """Changes `model`, and yields its members. They name their inputs after labels, which must go on matching."""
    vocabulary, inputs = model["featuriser"]["vocabulary"], {}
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
    renamed_members = [
        member | {"columns": [inputs.get(name, name) for name in member["columns"]]} for member in members
    ]
    if renamed_members != members:
        yield run / "members.json", json.dumps(renamed_members).encode()


def _renamed(column: str, labels: list[str], traces: Traces, censor: Censor) -> list[str]:
    """A model finds a label by its position, so an erased one keeps its place under a name that matches nobody."""
    return [censor.stand_in(label) if traces.has_label(column, label) else label for label in labels]


def _move_knots(term: dict[str, Any], numbers: Numbers) -> None:
    """Each erased knot gives way to the kept values on either side of it, at the heights that the line had there."""
    knots, heights = np.array(term["knots"]), np.array(term["heights"])
    if not (erased := numbers.includes(knots)).any():
        return
    moved = sorted(
        {*knots[~erased].tolist(), *(value for knot in knots[erased] for value in numbers.kept_around(knot))}
    )
    line = np.column_stack([np.interp(moved, knots, output) for output in heights[:-1].T]) if moved else heights[-1:]
    term.update(knots=moved or [0.0], heights=[*line.tolist(), heights[-1].tolist()])


def _trees(file: Path, columns: dict[int, Numbers]) -> Cleaned:
    """A threshold lies midway between two values of the data. The header has each column's least and greatest."""

    def moved(tree: re.Match[str]) -> str:
        cuts = [
            repr(new) if (new := columns.get(int(column), Numbers()).moved_cut(float(cut))) != float(cut) else cut
            for column, cut in zip(tree[2].split(), tree[3].split(), strict=True)
        ]
        return tree[1] + " ".join(cuts)

    text = file.read_text(encoding="utf-8")
    cleaned = re.sub(r"(split_feature=(.*)\nsplit_gain=.*\nthreshold=)(.*)", moved, text)
    cleaned = re.sub(r"(?<=\nfeature_infos=).*", lambda ranges: re.sub(r"\S+", "none", ranges[0]), cleaned)
    if cleaned != text:  # predicting reads no range, and LightGBM counts the trees' sizes again
        booster = lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", cleaned))
        yield file, booster.model_to_string().encode()
