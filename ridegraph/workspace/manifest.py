"""The manifest names everything current in a workspace. Replacing it is the one commit point of every change."""

import json
import uuid
from functools import partial
from itertools import takewhile
from operator import ne
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ridegraph.errors import InputError
from ridegraph.ingest.schema.rules import ReadingRules

FORMAT = 4


class StoreChoice(BaseModel):
    kind: Literal["embedded", "local", "remote"] = "embedded"
    uri: str | None = None  # of a remote server


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    simulated: bool = False
    rules: ReadingRules = ReadingRules()
    store: StoreChoice = StoreChoice()
    record: dict[str, str] = {}  # a file in record/ for each input table, and for "grid", "loads" and the rest
    dropped_grid: int = 0  # the generation of a grid that an undo took away, whose spot ids must not come back
    erasing: dict[str, str] | None = None  # until `forget` is finished: files in record/, and those that they replace
    graph: str | None = None  # the version of the graph that matches this record and run
    runs: list[str] = []
    rating_run: str | None = None
    intent_runs: list[str] = []  # in runs/ too
    intent_run: str | None = None
    served: list[str] = []  # the runs that others replaced, oldest first, for `rollback`
    scores: dict[str, str] = {}  # for the serving rating run: a folder in runs/ with its scores of newer data
    retrained: dict[str, str] = {}  # the input tables' files and rules, as the last `retrain` found them

    @property
    def run_folders(self) -> list[str]:
        return [*self.runs, *self.intent_runs, *self.scores.values()]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
            if content["format"] > FORMAT:
                raise InputError(
                    f"{path.parent} was written by a newer RideGraph (format {content['format']}, and this one reads "
                    f"up to {FORMAT}). Upgrade RideGraph."
                )
            # Each format only adds to the one before, so an older workspace is read as it is.
            if content["format"] < 3:  # no history was kept, so a rollback goes to the run trained before
                lists = {"runs": content.get("rating_run"), "intent_runs": content.get("intent_run")}
                content["served"] = [
                    run
                    for name, current in lists.items()
                    for run in takewhile(partial(ne, current), content.get(name, []))
                ]
            return cls(id=content.pop("id"), **content | {"format": FORMAT})
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged, or is not a RideGraph manifest. Restore it, or choose another --workspace."
            ) from error
