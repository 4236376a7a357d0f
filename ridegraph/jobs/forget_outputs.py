"""The files of runs and rejects, without some people. Tables are searched by their columns, whatever they are for."""

import io
import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import safetensors.numpy

from ml.history.data import ENTITIES
from ridegraph.jobs.lists import as_labels
from ridegraph.workspace.folder import Folder

Cleaned = Iterator[tuple[Path, bytes]]


@dataclass(frozen=True)
class Person:
    """One or more people of one kind, and what else would give them away."""

    entity: str
    ids: list[str]
    rides: pd.Index  # that go with them
    labels: set[str]  # values of extra columns that nobody else has, such as a name

    def is_in(self, rows: pd.DataFrame) -> pd.Series:
        found = pd.Series(False, index=rows.index)
        for column, values in ((f"{self.entity}_id", self.ids), ("ride_id", self.rides)):
            if column in rows:
                found |= rows[column].isin(values)
        return found


def cleaned_outputs(folder: Folder, person: Person) -> Cleaned:
    """Each file that holds them, with its new content."""
    for file in sorted(folder.path.glob("rejects/*.csv")):
        yield from _rejects(file, person)
    if (job := folder.path / "jobs" / "latest.json").exists():  # the app's last warnings
        told = job.read_text(encoding="utf-8")
        if (cleaned := re.sub(f"'(?:{_any_of(set(person.ids))})'", "'forgotten'", told)) != told:
            yield job, cleaned.encode()
    for run in sorted(folder.path.glob("runs/*/")):
        learned: set[str] = set()
        yield from _model_labels(run / "model.json", person, learned)
        for file in sorted(run.rglob("*.parquet")):
            rows = pd.read_parquet(file)
            yield from (
                _nodes(file, rows, person) if file.name == "nodes.parquet" else _table(file, rows, person, learned)
            )


def _table(file: Path, rows: pd.DataFrame, person: Person, labels: set[str]) -> Cleaned:
    gone = person.is_in(rows)
    if "id" in rows:  # of the entity that the file's name or a column gives; with neither, of anyone
        named = next((entity for entity in ENTITIES if entity in file.stem.split("-")), person.entity)
        gone |= rows["id"].isin(person.ids) & (rows.get("entity", named) == person.entity)
    if "label" in rows:
        gone |= rows["label"].isin(labels)
    kept = rows[~gone]
    if "shape" in rows and labels:
        worded = rf"for (?:{_any_of(labels)})(,|$)"
        kept = kept.assign(shape=kept["shape"].str.replace(worded, r"for (forgotten)\1", regex=True))
    if not kept.equals(rows):
        group = pq.read_metadata(file).row_group(0).num_rows  # the app reads large tables a group at a time
        yield file, kept.to_parquet(index=False, row_group_size=group)


def _nodes(file: Path, rows: pd.DataFrame, person: Person) -> Cleaned:
    """A model finds each node's vector by its position, so theirs keep a place, with a new name and no content."""
    is_kind = rows["entity"] == person.entity
    theirs = is_kind & rows["id"].isin(person.ids)
    if not theirs.any():
        return
    yield file, rows.assign(id=rows["id"].mask(theirs, _stand_in() + rows.index.astype("str"))).to_parquet(index=False)
    positions = np.flatnonzero(theirs[is_kind])
    by_node = {f"encoders.{person.entity}.own.weight": positions + 1, person.entity: positions}  # row 0: newcomers
    for weights in sorted(file.parent.glob("*.safetensors")):
        tensors = safetensors.numpy.load(weights.read_bytes())
        if names := [name for name in by_node if name in tensors and len(tensors[name]) > 1]:
            for name in names:
                tensors[name] = tensors[name].copy()
                tensors[name][by_node[name]] = 0
            yield weights, safetensors.numpy.save(tensors)


def _model_labels(file: Path, person: Person, learned: set[str]) -> Cleaned:
    """Adds to `learned` those of their labels that the model knew."""

    def cleaned(value: Any, *, is_label: bool) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(part, is_label=is_label or key == "labels") for key, part in value.items()}
        if isinstance(value, list):
            return [cleaned(part, is_label=is_label) for part in value]
        if is_label and value in person.labels:
            learned.add(value)
            return _stand_in()
        return value

    if person.labels and file.exists():
        content = cleaned(json.loads(file.read_bytes()), is_label=False)
        if learned:
            yield file, json.dumps(content).encode()


def _rejects(file: Path, person: Person) -> Cleaned:
    """A row that could not be split into cells, or is from format 1, has only its text to go by."""
    rows = pd.read_csv(io.BytesIO(file.read_bytes()), dtype="str", keep_default_na=False, encoding_errors="replace")
    ids = rows.reindex(columns=["ride_id", f"{person.entity}_id"], fill_value="").astype("str").apply(as_labels)
    text = rows["text"] if "text" in rows else rows.iloc[:, 0].str.cat(rows.iloc[:, 1:], sep=",")
    as_a_cell = rf"""(?:^|[,;|\t"':])\s*(?:{_any_of(set(person.ids))})(?:\.0)?\s*(?:$|[,;|\t"}}])"""
    is_long = rf"(?:^|\W)(?:{_any_of({id for id in person.ids if len(id) >= 8} or {_stand_in()})})(?:$|\W)"
    gone = person.is_in(ids) | text.str.contains(is_long) | ((ids.iloc[:, 1] == "") & text.str.contains(as_a_cell))
    if gone.any():
        yield file, rows[~gone].to_csv(index=False).encode()


def _any_of(words: set[str]) -> str:
    return "|".join(map(re.escape, sorted(words)))


def _stand_in() -> str:
    return f"forgotten-{secrets.token_hex(4)}-"
