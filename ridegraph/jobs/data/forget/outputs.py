"""Cleaning the stored outputs, such as runs and rejects, of what is erased.

Tables are searched by their columns, whatever they are for. Nothing is written here: each function that returns
`Cleaned` yields the files that must change, with their new content.
"""

import io
import re
import secrets
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import safetensors.numpy

from graph.spots.grid import SpotGrid
from ml.history.data import ENTITIES
from ridegraph.jobs.data.forget.models import Cleaned, cleaned_model
from ridegraph.jobs.data.forget.prose import Censor, any_of, is_distinctive
from ridegraph.jobs.data.forget.spots import Visits
from ridegraph.jobs.data.forget.traces import Traces, attribute_name
from ridegraph.jobs.data.lists import as_labels
from ridegraph.workspace.folder import Folder

_WITHOUT_CELLS = ["file", "row", "reason", "line", "ride_id", "passenger_id", "driver_id"]  # of a file of rejects


def cleaned_outputs(folder: Folder, traces: Traces, visits: Visits | None) -> Cleaned:
    """Yield each stored output that holds anything of `traces`, with its new content.

    Args:
        folder: The workspace's folder.
        traces: What is erased.
        visits: The places by which each run's spots are centred anew. None leaves the spots as they are.
    """
    censor = Censor(traces)
    for file in sorted(folder.path.glob("rejects/*.csv")):
        yield from _rejects(file, traces) if traces.ids else _rejects_without_cells(file, censor)
    for pattern in ("jobs/latest.json", "comparisons/[!.]*.json", "runs/*/run.json"):
        for file in sorted(folder.path.glob(pattern)):
            text = file.read_text(encoding="utf-8")
            if (cleaned := censor.json(text)) != text:
                yield file, cleaned.encode()
    for run in sorted(folder.path.glob("runs/*/")):
        yield from _run(run, traces, censor, visits)


def is_in_outputs(folder: Folder, traces: Traces) -> bool:
    """Return whether the rejects or any run's tables have these people's ids."""
    rejects = (_rejects(file, traces) for file in folder.path.glob("rejects/*.csv"))
    tables = (_rows_of(file, pd.read_parquet(file), traces) for file in folder.path.glob("runs/*/*.parquet"))
    return any(map(any, rejects)) or any(theirs.any() for theirs in tables)


def _run(run: Path, traces: Traces, censor: Censor, visits: Visits | None) -> Cleaned:
    """Yield the files of one run that change: its grid, its model and its tables."""
    if (file := run / "ride-factors.parquet").exists():  # the values that it was trained on may since have changed
        rows = pd.read_parquet(file)
        if (theirs := traces.is_in(rows)).any():
            traces = traces.with_values([rows[theirs]], [rows[~theirs]])
        del rows
    spots = None
    if visits and (file := run / "grid.parquet").exists():
        old = SpotGrid.load(file)
        if grid := visits.recentred(old):
            spots = grid.spots.set_index("id")
            traces = traces.with_values([old.spots[["lat", "lon"]]], [spots[["lat", "lon"]]])
            with tempfile.TemporaryDirectory() as scratch:
                grid.save(Path(scratch, file.name))
                yield file, Path(scratch, file.name).read_bytes()
    yield from cleaned_model(run, traces, censor)
    for file in sorted(run.rglob("*.parquet")):
        rows = pd.read_parquet(file)
        if file.name == "nodes.parquet":
            yield from _nodes(file, rows, traces)
        elif not (kept := _table(file, rows, traces, censor, spots)).equals(rows):
            group = pq.read_metadata(file).row_group(0).num_rows  # the app reads large tables a group at a time
            yield file, kept.to_parquet(index=False, row_group_size=group or None)


def _rows_of(file: Path, rows: pd.DataFrame, traces: Traces) -> pd.Series:
    """Return whether each row of a run's table is about the erased people."""
    theirs = traces.is_in(rows)
    if "id" in rows:  # of the entity that the file's name or a column gives; with neither, of anyone
        named = next((entity for entity in ENTITIES if entity in file.stem.split("-")), traces.entity)
        theirs |= rows["id"].isin(traces.ids) & (rows.get("entity", named) == traces.entity)
    return theirs


def _table(file: Path, rows: pd.DataFrame, traces: Traces, censor: Censor, spots: pd.DataFrame | None) -> pd.DataFrame:
    """Return a run's table without the erased rows, columns and values. `spots` has the new centres, if any moved."""
    rows = rows[~_rows_of(file, rows, traces)]
    for column in rows.filter(regex="^f_|/"):  # the attributes of rides, people or spots
        name = attribute_name(column)
        if name in traces.columns:
            rows = rows.drop(columns=column)
        elif not traces.ids:  # a contact column that shares its name with one that stays
            erased = [*traces.labels.get(name, ()), *traces.numbers_of(name).erased]
            rows = rows.assign(**{column: rows[column].mask(rows[column].isin(erased))})
        elif spots is not None and file.stem == "layout-spot" and name in ("lat", "lon"):
            rows = rows.assign(**{column: rows["id"].map(spots[name])})
    if "pattern" in rows:
        rows = rows.assign(pattern=rows["pattern"].map(censor.values).astype(rows["pattern"].dtype))
    return _factors(rows, traces) if "factor" in rows and len(rows) else rows


def _factors(rows: pd.DataFrame, traces: Traces) -> pd.DataFrame:
    """Clean a table about factors. A curve lists a factor's values, and a ranking describes each curve in words."""
    gone = rows.filter(regex="^(other_)?factor$").map(attribute_name).isin(traces.columns).any(axis=1)
    if {"value", "label"} <= set(rows):
        points = rows[["factor", "value", "label"]].itertuples(index=False)
        erased = [traces.has_label(name, label) or traces.numbers_of(name).includes(x) for name, x, label in points]
        gone |= np.array(erased)
    if "shape" in rows:
        shapes = [_shape(factor, shape, traces) for factor, shape in zip(rows["factor"], rows["shape"], strict=True)]
        rows = rows.assign(shape=pd.array(shapes, dtype="str"))
    return rows[~gone]


def _shape(factor: str, shape: str, traces: Traces) -> str:
    """Return the description of a factor's curve without any erased label or number that it quotes."""
    if labels := re.fullmatch("lowest for (.*), highest for (.*)", shape, re.DOTALL):
        low, high = ("(forgotten)" if traces.has_label(factor, label) else label for label in labels.groups())
        return f"lowest for {low}, highest for {high}"
    word, _, place = shape.partition(" near ")
    return word if place and place in np.char.mod("%.5g", traces.numbers_of(factor).erased).tolist() else shape


def _nodes(file: Path, rows: pd.DataFrame, traces: Traces) -> Cleaned:
    """Yield a model's list of nodes with the erased ones renamed, and its weights with their vectors zeroed.

    The model finds each node's vectors by its position, so the rows cannot be removed.
    """
    is_kind = rows["entity"] == traces.entity
    theirs = is_kind & rows["id"].isin(traces.ids)
    if not theirs.any():
        return
    names = f"forgotten-{secrets.token_hex(4)}-" + rows.index.astype("str")
    yield file, rows.assign(id=rows["id"].mask(theirs, names)).to_parquet(index=False)
    entity, positions = str(traces.entity), np.flatnonzero(theirs[is_kind])
    by_node = {
        f"encoders.{entity}.own.weight": positions + 1,  # row 0 is for newcomers
        "context.weight": positions + rows["entity"].isin(ENTITIES[: ENTITIES.index(entity)]).sum(),
        entity: positions,
    }
    for weights in sorted(file.parent.glob("*.safetensors")):
        tensors = safetensors.numpy.load(weights.read_bytes())
        if held := [name for name in by_node if name in tensors and len(tensors[name]) > 1]:
            for name in held:
                tensors[name] = tensors[name].copy()
                tensors[name][by_node[name]] = 0
            yield weights, safetensors.numpy.save(tensors)


def _read_rejects(file: Path) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(file.read_bytes()), dtype="str", keep_default_na=False, encoding_errors="replace")


def _rejects(file: Path, traces: Traces) -> Cleaned:
    """Yield a file of rejects without the erased people's rows, if it has any.

    A row that could not be split into cells, or is from format 1, has only its text to go by.
    """
    rows = _read_rejects(file)
    ids = rows.reindex(columns=["ride_id", f"{traces.entity}_id"], fill_value="").astype("str").apply(as_labels)
    text = rows["text"] if "text" in rows else rows.iloc[:, 0].str.cat(rows.iloc[:, 1:], sep=",")
    as_a_cell = rf"""(?:^|[,;|\t"':])\s*(?:{any_of(set(traces.ids))})(?:\.0)?\s*(?:$|[,;|\t"}}])"""
    addresses = {label for labels in traces.labels.values() for label in labels if "@" in label}
    telling = {id for id in traces.ids if len(id) >= 8} | set(filter(is_distinctive, addresses))
    anywhere = rf"(?:^|\W)(?:{any_of(telling)})(?:$|\W)"
    gone = traces.is_in(ids) | text.str.contains(anywhere) | ((ids.iloc[:, 1] == "") & text.str.contains(as_a_cell))
    if gone.any():
        yield file, rows[~gone].to_csv(index=False).encode()


def _rejects_without_cells(file: Path, censor: Censor) -> Cleaned:
    """Yield a file of rejects with only each row's place, ids and reason, if it has more.

    Nothing says which cells of a rejected row were contact details, so all go.
    """
    rows = _read_rejects(file)
    kept = rows.filter(_WITHOUT_CELLS)
    if "reason" in kept:
        kept = kept.assign(reason=kept["reason"].map({why: censor.message(why) for why in kept["reason"].unique()}))
    kept = kept.assign(text="")
    if len(rows) and not kept.reindex(columns=rows.columns).equals(rows):
        yield file, kept.to_csv(index=False).encode()
