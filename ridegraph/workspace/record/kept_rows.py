"""The checked rows of a table's recent loads, from which it is made again without one, or with one read anew.

These are entries of the record:

- `rows-TABLE-LOAD`: the rows of a recent load.
- `base-TABLE`: the table before the oldest recent load.
- `waiting-TABLE`: rows, such as early ratings, whose rides have not come. `base-waiting-TABLE` goes with the base.
- `replaced-TABLE-LOAD`: the rows that a load took out of earlier ones, for its undo to put back.
"""

import pandas as pd
import pyarrow.parquet as pq

from ridegraph.ingest.merge import FILE, UNCLEAR, land_waiting, merge_load, stacked
from ridegraph.ingest.schema.keys import renamed
from ridegraph.ingest.schema.sheet import among
from ridegraph.ingest.schema.tables import FACTOR, TABLES
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record import loads
from ridegraph.workspace.record.parts import reading
from ridegraph.workspace.record.record import Record, stage, unstage

TURN = "in_place_of"  # beside rows that were read anew: the load in whose turn they are applied
BASE = "base"  # stands for the loads that are no longer kept apart
NEW = "new"  # stands for the load that is being checked, which has no name yet
HISTORY_PREFIXES = ("rows-", "base-", "replaced-")  # of the parts that are kept only for `undo` and reading anew


def recent_loads(manifest: Manifest, table: str) -> list[str]:
    """Return the loads whose rows are kept, oldest first."""
    prefix = f"rows-{table}-"
    return [part.removeprefix(prefix) for part in manifest.record if part.startswith(prefix)]


def waiting_rows(record: Record, table: str, zone: str) -> pd.DataFrame:
    """Return the rows that wait for their rides."""
    return _read(record, f"waiting-{table}", table, zone)


class KeptRows:
    """The rows of one table's recent loads, and the base that they were merged into.

    Changes stay in memory until `stage`. Before a table's first kept load, its base is the table itself, and shares
    that entry's file. It has only one then, since a load that appends is a kept one.

    Attributes:
        table: The input table's definition.
        loads: The names of the recent loads, oldest first.
    """

    def __init__(self, record: Record, table: str, zone: str) -> None:
        self._record, self._zone = record, zone
        self.table = TABLES[table]
        self.loads = recent_loads(record.manifest, table)
        self._changed: dict[str, pd.DataFrame | None] = {}
        self._shared = {} if self.loads else {f"base-{name}": name for name in (table, f"waiting-{table}")}

    def rows(self, load: str) -> pd.DataFrame:
        """Return the rows of a recent load, or of the `BASE`."""
        return self._get(self._part(load))

    def set_rows(self, load: str, rows: pd.DataFrame) -> None:
        """Set the rows of a load or of the `BASE`. A load that is not yet listed becomes the latest."""
        empty_extras = [name for name in rows if name.startswith(FACTOR) and not rows[name].count()]
        self._changed[self._part(load)] = rows.drop(columns=empty_extras)
        if load not in (*self.loads, BASE):
            self.loads.append(load)

    def replaced(self, load: str) -> pd.DataFrame:
        """Return the rows that a load took out of earlier ones."""
        return self._get(f"replaced-{self.table.name}-{load}")

    def set_replaced(self, load: str, rows: pd.DataFrame) -> None:
        """Keep the rows that a load took out of earlier ones, for its undo."""
        self._changed[f"replaced-{self.table.name}-{load}"] = rows if len(rows) else None

    def drop(self, load: str) -> None:
        """Remove a load, with its rows and those that it replaced."""
        self._changed[self._part(load)] = self._changed[f"replaced-{self.table.name}-{load}"] = None
        self.loads.remove(load)

    def rename_rides(self, new_ids: pd.Series) -> None:
        """Change ride ids in the rows of every load. `new_ids` is indexed by the old ones."""
        if new_ids.empty:
            return
        for part in [*map(self._part, (BASE, *self.loads)), f"base-waiting-{self.table.name}"]:
            if among((rows := self._get(part))["ride_id"], new_ids.index).any():
                rows = rows.assign(ride_id=renamed(rows["ride_id"], new_ids))
                if part == self._part(BASE):  # the base is a table, which has each key once
                    rows = merge_load(rows.iloc[:0], rows, self.table).table
                self._changed[part] = rows

    def replay(self, count: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the table that the base and the loads make, or the first `count` of them, and the rows that wait."""
        batches = []
        for own_turn, load in enumerate(self.loads[:count]):
            rows = self.rows(load)
            turns = rows[TURN].fillna(load) if TURN in rows else None
            for turn, batch in [(load, rows)] if turns is None else rows.drop(columns=TURN).groupby(turns, sort=False):
                batches.append((self.loads.index(turn) if turn in self.loads else -1, own_turn, batch))
        table, waiting = self.rows(BASE), self._get(f"base-waiting-{self.table.name}")
        for *_, batch in sorted(batches, key=lambda turns_and_batch: turns_and_batch[:2]):
            if len(batch):
                merged = merge_load(table, batch, self.table)
                table, waiting = land_waiting(merged.table, waiting, batch, self.table)
                early = batch.loc[merged.lacking.index[merged.lacking != UNCLEAR]]
                if len(early) and self.table.name == "rides":
                    waiting = stacked(waiting, early.drop(columns=FILE, errors="ignore"))
        return table, waiting.drop_duplicates(keep="last")

    def fold_old_loads(self) -> bool:
        """Merge the loads that need no longer be undoable into the base, several at a time. Return whether any were."""
        if len(self.loads) <= loads.UNDOABLE + loads.UNDOABLE // 3:
            return False
        old = self.loads[: -loads.UNDOABLE]
        table, waiting = self.replay(len(old))
        self.set_rows(BASE, table)
        self._changed[f"base-waiting-{self.table.name}"] = waiting
        for load in old:
            self.drop(load)
        return True

    def stage(self, transaction: Transaction) -> None:
        """Add the changes to a transaction. The `NEW` load takes the transaction's token for its name."""
        files = self._record.manifest.record
        unstage(transaction, *self._shared)
        shared = {part: files[other] for part, other in self._shared.items() if other in files}
        transaction.update(record=transaction.manifest.record | shared)
        for part, rows in self._changed.items():
            name = part.removesuffix(NEW) + transaction.token if part.endswith(f"-{NEW}") else part
            if rows is None:
                unstage(transaction, name)
            else:
                stage(transaction, name, rows)

    def _part(self, load: str) -> str:
        return f"base-{self.table.name}" if load == BASE else f"rows-{self.table.name}-{load}"

    def _get(self, part: str) -> pd.DataFrame:
        if part not in self._changed:
            return _read(self._record, self._shared.get(part, part), self.table.name, self._zone)
        rows = self._changed[part]
        return self.table.empty(self._zone) if rows is None else rows


def stage_table(transaction: Transaction, table: str, rows: pd.DataFrame | None, waiting: pd.DataFrame) -> None:
    """Stage a whole table, unless `rows` is None, and the rows that wait for it."""
    for name, content in ((table, rows), (f"waiting-{table}", waiting)):
        if content is not None and len(content):
            stage(transaction, name, content)
        elif content is not None:
            unstage(transaction, name)


def stage_new_ride_ids(transaction: Transaction, new_ids: pd.Series) -> None:
    """Make stops, and whatever else names rides from outside their own table, follow rides whose ids have changed."""
    if new_ids.empty:
        return
    record = Record(transaction.folder, transaction.manifest)
    for name in record.manifest.record:
        if "rides" in name.split("-") or "ride_id" not in pq.read_schema(record.path(name)).names:
            continue
        if among((rows := record.table(name))["ride_id"], new_ids.index).any():
            rows = rows.assign(ride_id=renamed(rows["ride_id"], new_ids))
            if name in ("stops", "base-stops"):
                rows = merge_load(rows.iloc[:0], rows, TABLES["stops"]).table
            stage(transaction, name, rows)


def _read(record: Record, part: str, table: str, zone: str) -> pd.DataFrame:
    """Return a part's rows with their times in `zone`. Early ratings may have been read before the zone was given."""
    if part not in record.manifest.record:
        return TABLES[table].empty(zone)
    with reading(record.path(part)):
        rows = pd.read_parquet(record.path(part))
    moved = {
        name: rows[name].dt.tz_localize(None).dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        for name in TABLES[table].times
        if name in rows and str(rows[name].dt.tz) != zone
    }
    return rows.assign(**moved)
