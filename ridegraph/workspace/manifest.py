"""The manifest, which names everything that is current in a workspace. `commit` explains how it is replaced."""

import json
import uuid
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ridegraph.errors import InputError
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.tables import TABLES

FORMAT = 4


class StoreChoice(BaseModel):
    """Where a workspace keeps its graph.

    Attributes:
        kind: The embedded store, the workspace's own ("local") Neo4j, or a "remote" Neo4j that the user runs.
        uri: The address of a remote server.
    """

    kind: Literal["embedded", "local", "remote"] = "embedded"
    uri: str | None = None


class Manifest(BaseModel):
    """One state of a workspace, as `manifest.json` stores it.

    Attributes:
        format: The version of the workspace's layout.
        id: The workspace's identity, which stamps its graph and salts the digests of ids.
        simulated: Whether the data is simulated.
        rules: How input files are read.
        store: Where the graph is kept.
        record: The file in record/ of each entry: the input tables, "grid", "loads" and the rest.
        appended: For an input table, the further files that loads have added to that one, oldest first.
        dropped_grid: The generation of a grid that was taken away, as by an undo. Its spot ids must not come back.
        erasing: None, unless a `forget` is unfinished. Then it maps staged files in record/ to those that they replace.
        graph: The version of the graph that matches this record and run, or None. The embedded store builds it late.
        runs: The rating runs in runs/, oldest first.
        rating_run: The rating run that serves.
        intent_runs: The intent runs, which are in runs/ too, oldest first.
        intent_run: The intent run that serves.
        watch_state: The folder in runs/ with the record encoded for that run, and everyone's scores.
        uplift_runs: The uplift runs, likewise.
        uplift_run: The uplift run that serves.
        served: The runs that others replaced, oldest first, for `rollback`.
        scores: For the serving rating run, the folder in runs/ that has its scores of newer data.
        retrained: The input tables' versions and rules, as the last `retrain` found them.
    """

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    simulated: bool = False
    rules: ReadingRules = ReadingRules()
    store: StoreChoice = StoreChoice()
    record: dict[str, str] = {}
    appended: dict[str, list[str]] = {}
    dropped_grid: int = 0
    erasing: dict[str, str] | None = None
    graph: str | None = None
    runs: list[str] = []
    rating_run: str | None = None
    intent_runs: list[str] = []
    intent_run: str | None = None
    watch_state: str | None = None
    uplift_runs: list[str] = []
    uplift_run: str | None = None
    served: list[str] = []
    scores: dict[str, str] = {}
    retrained: dict[str, str] = {}

    def files(self, entry: str) -> list[str]:
        """Return the names of the files in record/ that make up an entry, oldest first. An absent one has none."""
        return [self.record[entry], *self.appended.get(entry, [])] if entry in self.record else []

    def version(self, entry: str) -> str | None:
        """Return a name that changes whenever an entry's rows do, or None if it is absent."""
        return self.files(entry)[-1] if entry in self.record else None

    @property
    def run_folders(self) -> list[str]:
        """The name of every folder in runs/ that this state needs."""
        return [
            *self.runs,
            *self.intent_runs,
            *self.uplift_runs,
            *filter(None, [self.watch_state]),
            *self.scores.values(),
        ]

    @property
    def watch_inputs(self) -> tuple[object, ...]:
        """What `watch_state` is made from. It is outdated once any of this changes."""
        return self.intent_run, self.rules, [self.version(name) for name in TABLES]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a manifest of this format or an older one. Each format only adds to the one before.

        Raises:
            InputError: The file is damaged, or was written by a newer RideGraph.
        """
        try:
            content = json.loads(path.read_bytes())
            if content["format"] > FORMAT:
                raise InputError(
                    f"{path.parent} was written by a newer RideGraph (format {content['format']}, and this one reads "
                    f"up to {FORMAT}). Upgrade RideGraph."
                )
            if content["format"] < 3:  # no history was kept, so a rollback goes to the run trained before
                rating = _runs_before(content.get("rating_run"), content.get("runs", []))
                content["served"] = rating + _runs_before(content.get("intent_run"), content.get("intent_runs", []))
            return cls(id=content.pop("id"), **content | {"format": FORMAT})
        except (ValueError, KeyError, TypeError) as error:
            remedy = "Restore it, or choose another --workspace."
            raise InputError(f"{path} is damaged, or is not a RideGraph manifest. {remedy}") from error


def _runs_before(current: str | None, runs: list[str]) -> list[str]:
    return runs[: runs.index(current)] if current in runs else runs
