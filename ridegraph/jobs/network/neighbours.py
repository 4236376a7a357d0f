"""`neighbours`: the drivers, passengers or spots whose embeddings are closest to one's."""

import pandas as pd

from ml.embeddings.neighbours import similarity_to_seeds, unit_vectors
from ridegraph.errors import InputError
from ridegraph.jobs.network.embeddings import current_embeddings
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.rating_runs import Run


def neighbours(folder: Folder, entity: str, identity: str, top: int, run_name: str | None) -> pd.DataFrame:
    """Return the `id` and cosine `similarity` of the nodes nearest to one, the nearest first.

    Args:
        folder: The workspace.
        entity: "driver", "passenger" or "spot".
        identity: The id of the one whose neighbours are wanted.
        top: The most rows to return.
        run_name: The run whose embeddings are compared, or None for the current one.

    Raises:
        InputError: `top` is below 1, or the run has no embedding for that id, or the node has no edges.
    """
    if top < 1:
        raise InputError(f"--top {top} asks for nobody. Give 1 or more.")
    record = Record(folder, folder.manifest())
    run = Run.find(folder, record.manifest, run_name)
    embeddings = current_embeddings(record, run, entity)
    if not (embeddings["id"] == identity).any():
        later = "" if run.embeds_newcomers else "; one that was loaded after the run needs `ridegraph train` first"
        raise InputError(f"Run {run.path.name} has no {entity} {identity!r}. Check the id and --entity{later}.")
    unit = unit_vectors(embeddings)
    if identity not in unit.index:
        raise InputError(
            f"The {entity} {identity!r} has no ride or request that run {run.path.name} can place, so nobody is near "
            "them. Load some of their rides."
        )
    return similarity_to_seeds(unit, pd.Index([identity])).head(top).reset_index(name="similarity")
