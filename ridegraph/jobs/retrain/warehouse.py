"""A retrain's dealings with the user's database: pulling what has changed, and writing the scores back.

A database that is down holds up neither the other data nor the models. The retrain does the rest, and then fails.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ridegraph.destination import Destination
from ridegraph.errors import InputError, RideGraphError
from ridegraph.export import write_table
from ridegraph.jobs.data.load import LoadRequest, check_files, stage_load
from ridegraph.jobs.data.load_sql import next_pull
from ridegraph.jobs.retrain.loading import summary_of
from ridegraph.jobs.scores.rides import SCORE_COLUMNS, scored_rides
from ridegraph.results import Progress, RetrainReport
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.sql_sources import SqlSource, read_sources
from ridegraph.workspace.settings import RetrainSettings

if TYPE_CHECKING:
    from ridegraph.warehouse.tables import SqlTable


def scores_table(policy: RetrainSettings) -> "SqlTable | None":
    """Return the table that `[retrain]` names for the scores, if it names one. No connection is made.

    Raises:
        InputError: The settings are incomplete, or the URL is wrong or holds a password.
    """
    if not (policy.out_sql or policy.out_table or policy.out_schema):
        return None
    from ridegraph.warehouse.tables import SqlTable

    table = SqlTable.named(policy.out_sql, policy.out_table, policy.out_schema, "[retrain] out_{}")
    if table.database.has_secret:
        variable = table.database.password_variable
        raise InputError(f"[retrain] out_sql holds a password. Take it out of ridegraph.toml, and set {variable}.")
    return table


@dataclass
class WarehouseSteps:
    """Stages each remembered query's new rows as a load of their own, and writes the scores.

    Attributes:
        changes_graph: Whether a staged load means that the graph must be written again.
        failures: Why a database could not be read or written, in the order in which it happened.
    """

    transaction: Transaction
    report: RetrainReport
    progress: Progress
    changes_graph: bool = False
    failures: list[str] = field(default_factory=list)

    def stage_pulls(self) -> bool:
        """Pull every remembered query, and return whether any rows were staged."""
        loaded = len(self.report.loaded)
        for source in read_sources(self._record()):
            self._stage_pull(source)
        return len(self.report.loaded) > loaded

    def write_scores(self, table: "SqlTable") -> None:
        """Replace the table's rows with the committed scores. It is left alone while no run can give any."""
        record = self._record()
        rides = scored_rides(self.transaction.folder, record, self.progress)
        if not rides["predicted_rating"].count():
            self.report.warnings.append(f"No model can score rides yet, so the {table} was not written.")
            return
        self.progress("Writing the scores", 0, 0)
        try:
            write_table(rides[SCORE_COLUMNS].assign(run=record.manifest.rating_run), Destination(table=table))
        except RideGraphError as error:
            self.failures.append(f"The scores were not written. {error}")
        else:
            self.report.scores_written = {"to": str(table), "rows": len(rides)}

    def raise_failures(self) -> None:
        """Raise `RideGraphError` if a database could not be read or written."""
        if self.failures:
            raise RideGraphError(" ".join([*self.failures, "The rest of the retrain was done."]))

    def _stage_pull(self, source: SqlSource) -> None:
        """Stage one query's new rows with its bookmark. If that fails, the next retrain asks for them again."""
        before = self._record()
        try:
            pull = next_pull(before, source, self.progress)
            if not len(pull.rows.rows):
                return
            request = LoadRequest([], source.table, allow_rejects=source.allow_rejects, pull=pull)
            checked = check_files(before, request, self.progress)
        except RideGraphError as error:
            flags = " A flag is given by running its `load --sql` again." if "--" in str(error) else ""
            self.failures.append(f"Nothing was pulled from {source.name}. {error}{flags}")
            self.report.attention.append(self.failures[-1])
            return
        loaded, changes_graph = stage_load(self.transaction, before, request, checked)
        self.transaction.next_token()
        self.changes_graph |= changes_graph
        self.report.loaded.append(summary_of(source.name, loaded))
        self.report.warnings.extend(loaded.warnings)

    def _record(self) -> Record:
        return Record(self.transaction.folder, self.transaction.manifest)
