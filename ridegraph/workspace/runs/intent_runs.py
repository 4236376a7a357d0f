"""An intent run: the folder that one `intent train` leaves in runs/. Only `forget` changes it afterwards."""

from typing import Self

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.runs.rating_runs import RunFolder

WATCH_FILE = "timeline.bin"  # in the folder that the manifest names as `watch_state`
SCORES_FILE = "scores.parquet"  # in that folder too: everyone's intent as of the data's own "now"


class IntentRun(RunFolder):
    """The folder of one trained intent model."""

    @classmethod
    def find(cls, folder: Folder, manifest: Manifest, name: str | None = None) -> Self:
        """Return the named run, or else the one that serves.

        Raises:
            InputError: There is no intent model, or no run of that name.
        """
        if not manifest.intent_run:
            raise InputError(f"The workspace {folder.path} has no intent model. Run `ridegraph intent train` first.")
        if name is not None and name not in manifest.intent_runs:
            raise InputError(f"There is no intent run {name!r}. The latest are {', '.join(manifest.intent_runs[-5:])}.")
        return cls(folder.path / "runs" / (name or manifest.intent_run))

    @property
    def fresh_for(self) -> pd.Timedelta:
        """How long after the last request its scores can be trusted. A longer silence suggests a missing export."""
        return pd.Timedelta(hours=max(self.summary["horizon"], 24))
