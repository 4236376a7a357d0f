"""An intent run: the folder that one `intent train` leaves in runs/. It never changes once it is committed."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest


@dataclass(frozen=True)
class IntentRun:
    path: Path

    @classmethod
    def find(cls, folder: Folder, manifest: Manifest, name: str | None = None) -> Self:
        """The named run, else the current one."""
        if not manifest.intent_run:
            raise InputError(f"The workspace {folder.path} has no intent model. Run `ridegraph intent train` first.")
        if name is not None and name not in manifest.intent_runs:
            raise InputError(f"There is no intent run {name!r}. The latest are {', '.join(manifest.intent_runs[-5:])}.")
        return cls(folder.path / "runs" / (name or manifest.intent_run))

    @cached_property
    def summary(self) -> dict[str, Any]:
        return json.loads((self.path / "run.json").read_bytes())

    @property
    def fresh_for(self) -> pd.Timedelta:
        """How long after the last request its scores can be trusted. A longer silence suggests a missing export."""
        return pd.Timedelta(hours=max(self.summary["horizon"], 24))

    def save(self, summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
        for name, table in tables.items():
            table.to_parquet(self.path / f"{name}.parquet", index=False)
        (self.path / "run.json").write_text(json.dumps(summary, indent=2), encoding="utf-8")
