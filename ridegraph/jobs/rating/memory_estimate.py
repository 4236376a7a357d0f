"""Estimating the memory that training or predicting will need, from the shapes of the record's tables.

Only the ids and ratings are read. The constants are fitted to the peaks in docs/performance.md.
"""

from ml.history.data import PEOPLE
from ml.phine.config import PhineConfig
from ridegraph.memory import require_memory
from ridegraph.workspace.record.record import Record

_BYTES_PER_CELL = 16  # of the rides, stops and profiles: the table, and the copies that are cut from it
_BYTES_PER_RIDE = {"train": 500, "predict": 280}  # its history, and for training the sampler's edges
_BYTES_PER_RATING = {"train": 1000, "predict": 0}  # its factors, binned and as numbers
_VECTORS_PER_NODE = 3  # its two tables, and a copy
_ADAM_VECTORS = 4  # the moments of both tables, unless they start from propagation
_BYTES_PER_PART_RIDE = 4000  # rides are scored in parts, and one part's factors are held at once
_PART_RIDES = 100_000
_BASE_BYTES = 100 * 2**20


def check_fit(job: str, record: Record, config: PhineConfig) -> None:
    """Raise an error that names a remedy if `job`, "train" or "predict", would not fit in this machine's memory."""
    rides = record.row_counts().get("rides", 0)
    remedy = "use a larger machine" if job == "predict" else "lower embedding_size under [phine] in ridegraph.toml"
    require_memory(_needed_bytes(job, record, config), f"To {job} on {rides:,} rows, RideGraph", remedy)


def _needed_bytes(job: str, record: Record, config: PhineConfig) -> int:
    shapes, nodes, rated = {}, len(record.grid or ()), 0
    for name in {"rides", "stops", "drivers", "passengers"} & record.manifest.record.keys():
        table = record.stored(name)
        shapes[name] = len(table), len(table.schema)
        if name == "rides":
            nodes += sum(table[f"{entity}_id"].nunique() for entity in PEOPLE)
            rated = table["rating"].count()
    rides, cells = shapes.get("rides", (0, 0))[0], sum(rows * columns for rows, columns in shapes.values())
    needs_adam = job == "train" and not config.propagates("phine")
    vectors = nodes * (_VECTORS_PER_NODE + _ADAM_VECTORS * needs_adam) * 4 * config.embedding_size
    tables = cells * _BYTES_PER_CELL + rides * _BYTES_PER_RIDE[job] + rated * _BYTES_PER_RATING[job]
    return _BASE_BYTES + tables + min(rides, _PART_RIDES) * _BYTES_PER_PART_RIDE + vectors
