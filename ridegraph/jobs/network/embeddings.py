"""Everyone's vector as of now: a run's own, and for people who arrived after it, one from their first rides."""

import numpy as np
import pandas as pd

from ml.history.asof import positions
from ml.history.visits import COLUMNS, visits_of
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people, trips
from ridegraph.workspace.runs.rating_runs import CELL_VECTORS, Run


def current_embeddings(record: Record, run: Run, entity: str) -> pd.DataFrame:
    """Return `id`, `e0`, `e1`... for the drivers, passengers or spots of a run, and for the record's newer people.

    Someone with no ride or request has a vector of zeros. A run that did not start from propagation cannot embed anyone
    new, and gives only those whom it knew.

    Raises:
        InputError: There is no such entity.
    """
    stored = run.embeddings(entity)
    if entity == "spot" or not run.embeds_newcomers:
        return stored
    everyone = people(record, entity)
    embedded = stored["id"][stored.drop(columns="id").to_numpy().any(axis=1)]
    new = everyone[positions(everyone, embedded) < 0]
    if new.empty:
        return stored
    from ml.embeddings.propagation import CellVectors  # scikit-learn takes a second to import

    rows = record.columns("rides", [*COLUMNS, "requested_at", "status"])
    visits = visits_of(trips(rows[positions(rows[f"{entity}_id"], new) >= 0]))
    vectors = CellVectors.from_table(run.table(CELL_VECTORS)).of_people(visits, entity, new)
    added = pd.DataFrame(vectors, new.rename("id"), stored.columns[1:], np.float32).reset_index()
    return pd.concat([stored[positions(stored["id"], new) < 0], added]).sort_values("id", ignore_index=True)
