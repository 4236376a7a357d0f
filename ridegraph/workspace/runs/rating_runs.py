"""A rating run: the folder that one `train` leaves in runs/. Only `forget` changes it afterwards."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ml.factors.bins import FactorVocabulary
from ml.factors.ride_factors import supplied_columns
from ml.history.data import ENTITIES, PEOPLE
from ridegraph.errors import InputError
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest

FACTOR_VIEWS = {"ranking": "factors"} | {view: f"factor-{view}" for view in ("curves", "entities", "pairs", "ofat")}
CELL_VECTORS = "cell-vectors"  # the table from which newcomers get their embeddings
_ROW_GROUP = 50_000  # so that a few rows can be read without holding them all


@dataclass(frozen=True)
class RunFolder:
    """A folder in runs/, of either model, that holds a summary in run.json and tables as Parquet files."""

    path: Path

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of run.json."""
        return json.loads((self.path / "run.json").read_bytes())

    def file(self, name: str) -> Path:
        """Return the path of a table's file.

        Raises:
            InputError: The run has no such table, as an earlier release trained it.
        """
        if not (path := self.path / f"{name}.parquet").exists():
            raise InputError(f"Run {self.path.name} is from a release that did not store this. Run `ridegraph train`.")
        return path

    def table(self, name: str) -> pd.DataFrame:
        """Read one of the run's tables."""
        return pd.read_parquet(self.file(name))

    def write(self, name: str, table: pd.DataFrame) -> None:
        """Write one table into the folder, which must exist."""
        repeating = list(table.select_dtypes(exclude="float32"))  # a model's outputs never repeat
        table.to_parquet(
            self.path / f"{name}.parquet", index=False, row_group_size=_ROW_GROUP, use_dictionary=repeating
        )

    def save(self, summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
        """Write the summary and the tables into the folder, which must exist."""
        for name, table in tables.items():
            self.write(name, table)
        (self.path / "run.json").write_text(json.dumps(summary, indent=2), encoding="utf-8")


@dataclass(frozen=True)
class Run(RunFolder):
    """The folder of one trained rating model.

    Attributes:
        scores: The folder with its scores of every ride, if it has scored newer data than it was trained on.
    """

    scores: RunFolder | None = None

    @classmethod
    def find(cls, folder: Folder, manifest: Manifest, name: str | None = None) -> Self:
        """Return the named run, or else the one that serves.

        Raises:
            InputError: There is no trained model, or no run of that name.
        """
        if not manifest.rating_run:
            raise InputError(f"The workspace {folder.path} has no trained model. Run `ridegraph train` first.")
        if name is not None and name not in manifest.runs:
            raise InputError(f"There is no run {name!r}. The latest runs are {', '.join(manifest.runs[-5:])}.")
        runs, name = folder.path / "runs", name or manifest.rating_run
        return cls(runs / name, RunFolder(runs / manifest.scores[name]) if name in manifest.scores else None)

    def file(self, name: str) -> Path:
        """Return the path of a table's file, which for the predictions is the newer one if there is one."""
        return self.scores.file(name) if self.scores and name == "predictions" else super().file(name)

    @property
    def grid_file(self) -> Path:
        """The file of the spots that the run was trained on."""
        return self.path / "grid.parquet"

    @property
    def predicts(self) -> bool:
        """Whether the run predicts ratings. One that was trained without any has only embeddings."""
        return (self.path / "predictions.parquet").exists()

    @property
    def embeds_newcomers(self) -> bool:
        """Whether the run's vectors started from propagation, so that later arrivals can be given one too."""
        return (self.path / f"{CELL_VECTORS}.parquet").exists()

    @property
    def giveaways(self) -> set[tuple[str, str]]:
        """The table and name of each column that its training left out for giving the rating away."""
        return {(table, column) for table, column in self.summary.get("giveaways", [])}

    @cached_property
    def supplied_columns(self) -> set[tuple[str, str]]:
        """The table and name of each supplied column that its model may read. Loading the model would take seconds."""
        vocabularies = json.loads((self.path / "model.json").read_bytes())["vocabularies"]
        binned = {entity: FactorVocabulary(**vocabularies[entity]).factors for entity in (*PEOPLE, "ride")}
        return supplied_columns((entity, bins.name) for entity, factors in binned.items() for bins in factors)

    def require_predictions(self) -> None:
        """Raise `InputError` unless the run predicts ratings."""
        if not self.predicts:
            raise InputError(
                f"Run {self.path.name} learned embeddings without ratings, so it cannot predict or explain them. "
                "Load rated rides and run `ridegraph train` again."
            )

    def factors(self, view: str) -> pd.DataFrame:
        """Return the table of one of the `FACTOR_VIEWS`, and raise `InputError` for any other view."""
        if view not in FACTOR_VIEWS:
            raise InputError(f"There is no view {view!r}. Choose --view from {', '.join(FACTOR_VIEWS)}.")
        if view == "ofat" and not (self.path / f"{FACTOR_VIEWS[view]}.parquet").exists():
            view = "ranking"  # in a run of an earlier release, that is the paper's
        return self.finding(FACTOR_VIEWS[view])

    def finding(self, name: str) -> pd.DataFrame:
        """Return a table about the model's predictions, and raise `InputError` if the run makes none."""
        self.require_predictions()
        return self.table(name)

    def embeddings(self, entity: str) -> pd.DataFrame:
        """Return the embeddings of one of the `ENTITIES`, and raise `InputError` for any other entity."""
        if entity not in ENTITIES:
            raise InputError(f"There is no entity {entity!r}. Choose --entity from {', '.join(ENTITIES)}.")
        return self.table(f"embeddings-{entity}")

    def layout(self, entity: str) -> pd.DataFrame | None:
        """Return each node's place and cluster on the map of embeddings, or None for a run of format 1."""
        file = self.path / f"layout-{entity}.parquet"
        return pd.read_parquet(file, columns=["id", "x", "y", "cluster"]) if file.exists() else None

    def rides_seen(self) -> pd.Index:
        """Return the id of every ride whose rating this run, or one that it started from, may have learned."""
        files = (self.path / f"{name}.parquet" for name in ("predictions", "inherited"))
        ids = [pd.read_parquet(file, columns=["ride_id"])["ride_id"] for file in files if file.exists()]
        return pd.Index(pd.concat(ids) if ids else [], dtype="str").unique()
