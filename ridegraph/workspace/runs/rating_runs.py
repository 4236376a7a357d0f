"""A run: the folder that one training leaves. Only `forget` changes it afterwards."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from graph.network import RunOutputs
from ml.history.data import ENTITIES
from ridegraph.errors import InputError
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest

FACTOR_VIEWS = {"ranking": "factors"} | {view: f"factor-{view}" for view in ("curves", "entities", "pairs")}
SCORES = ("predictions", "ride-factors")
_ROW_GROUP = 50_000  # so that a few rows can be read without holding them all


@dataclass(frozen=True)
class RunFolder:
    """What the runs of both models share."""

    path: Path

    @cached_property
    def summary(self) -> dict[str, Any]:
        return json.loads((self.path / "run.json").read_bytes())

    def file(self, name: str) -> Path:
        if not (path := self.path / f"{name}.parquet").exists():
            raise InputError(f"Run {self.path.name} is from a release that did not store this. Run `ridegraph train`.")
        return path

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.file(name))

    def save(self, summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
        for name, table in tables.items():
            repeating = list(table.select_dtypes(exclude="float32"))  # a model's outputs never repeat
            file = self.path / f"{name}.parquet"
            table.to_parquet(file, index=False, row_group_size=_ROW_GROUP, use_dictionary=repeating)
        (self.path / "run.json").write_text(json.dumps(summary, indent=2), encoding="utf-8")


@dataclass(frozen=True)
class Run(RunFolder):
    scores: RunFolder | None = None  # of every ride, if it has scored newer data than it was trained on

    @classmethod
    def find(cls, folder: Folder, manifest: Manifest, name: str | None = None) -> Self:
        """The named run, else the current one."""
        if not manifest.rating_run:
            raise InputError(f"The workspace {folder.path} has no trained model. Run `ridegraph train` first.")
        if name is not None and name not in manifest.runs:
            raise InputError(f"There is no run {name!r}. The latest runs are {', '.join(manifest.runs[-5:])}.")
        runs, name = folder.path / "runs", name or manifest.rating_run
        return cls(runs / name, RunFolder(runs / manifest.scores[name]) if name in manifest.scores else None)

    def file(self, name: str) -> Path:
        return self.scores.file(name) if self.scores and name in SCORES else super().file(name)

    @property
    def grid_file(self) -> Path:
        return self.path / "grid.parquet"

    @property
    def predicts(self) -> bool:
        return (self.path / "predictions.parquet").exists()

    @property
    def giveaways(self) -> set[tuple[str, str]]:
        """The table and name of each column that its training left out for giving the rating away."""
        return {(table, column) for table, column in self.summary.get("giveaways", [])}

    def require_predictions(self) -> None:
        if not self.predicts:
            raise InputError(
                f"Run {self.path.name} learned embeddings without ratings, so it cannot predict or explain them. "
                "Load rated rides and run `ridegraph train` again."
            )

    def factors(self, view: str) -> pd.DataFrame:
        if view not in FACTOR_VIEWS:
            raise InputError(f"There is no view {view!r}. Choose --view from {', '.join(FACTOR_VIEWS)}.")
        return self.finding(FACTOR_VIEWS[view])

    def finding(self, name: str) -> pd.DataFrame:
        """A table about the model's predictions."""
        self.require_predictions()
        return self.table(name)

    def embeddings(self, entity: str) -> pd.DataFrame:
        if entity not in ENTITIES:
            raise InputError(f"There is no entity {entity!r}. Choose --entity from {', '.join(ENTITIES)}.")
        return self.table(f"embeddings-{entity}")

    def layout(self, entity: str) -> pd.DataFrame | None:
        """Format 1 stored none."""
        file = self.path / f"layout-{entity}.parquet"
        return pd.read_parquet(file, columns=["id", "x", "y", "cluster"]) if file.exists() else None

    def rides_seen(self) -> pd.Index:
        """Every ride whose rating this run, or one that it started from, may have learned."""
        files = (self.path / f"{name}.parquet" for name in ("predictions", "inherited"))
        ids = [pd.read_parquet(file, columns=["ride_id"])["ride_id"] for file in files if file.exists()]
        return pd.Index(pd.concat(ids) if ids else [], dtype="str").unique()

    def learned(self) -> RunOutputs:
        scores = self.table("predictions") if self.predicts else None
        return RunOutputs(scores, {entity: self.embeddings(entity) for entity in ENTITIES})
