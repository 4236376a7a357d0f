"""What the public API returns. With --json, a command prints the same fields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the work done and its total, which is 0 where it is not known."""


@dataclass(frozen=True)
class LoadReport:
    """`rows_read` is always the sum of the four counts after it."""

    rows_read: int
    added: int
    updated: int
    unchanged: int
    rejected: int
    warnings: list[str]
    table: str
    columns: dict[str, str]  # the header behind each field
    rejects_file: str | None
    dry_run: bool
    files: list[str] = field(default_factory=list)  # each table that was read, in the order applied
    extra_columns: dict[str, str] = field(default_factory=dict)  # by header: "numbers", "labels" or "feedback"
    load: str | None = None  # its name, for `undo`
    waiting: int = 0  # rows, such as early ratings, that are kept until their rides come
    replaced: list[str] = field(default_factory=list)  # earlier loads of the same files, which this one took back


@dataclass(frozen=True)
class UndoReport:
    load: str
    table: str
    files: list[str]
    removed: int  # rows
    restored: int  # rows that have their earlier values back
    warnings: list[str]
    dry_run: bool


@dataclass(frozen=True)
class ForgetReport:
    entity: str  # "passenger" or "driver"
    people: int
    removed: dict[str, int]  # rows, by table
    outputs: list[str]  # files of runs and rejects that held them, relative to the workspace
    warnings: list[str]
    dry_run: bool


@dataclass(frozen=True)
class Status:
    rides: int
    requests: int  # those that did not become rides
    rated: int
    drivers: int
    passengers: int
    spots: int
    store: str  # "embedded" or "neo4j"
    tables: dict[str, int]  # stored rows
    timezone: str | None
    run: str | None
    simulated: bool
    intent_run: str | None = None
    cohorts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TrainResult:
    run: str
    model: str
    metrics: dict[str, Any]  # empty for a run that learned embeddings only
    device: str
    seconds: float
    simulated: bool
    warnings: list[str]


@dataclass
class RetrainReport:
    """One night. `rating` and `intent` have an `outcome` (promote, reject or wait), a `reason` and a serving `run`."""

    at: str  # UTC
    changed: bool = False  # whether anything was new
    finished: bool = False
    loaded: list[dict[str, Any]] = field(default_factory=list)  # file, table, load, and the counts of a `LoadReport`
    set_aside: list[dict[str, Any]] = field(default_factory=list)  # file, reason, moved_to
    waiting: list[str] = field(default_factory=list)  # files still being written
    rating: dict[str, Any] | None = None
    intent: dict[str, Any] | None = None
    drift: list[dict[str, Any]] = field(default_factory=list)  # kind, name, before, now, size, p_value, drifted
    cohorts: list[dict[str, Any]] = field(default_factory=list)  # name, wave, at, size
    pruned: list[str] = field(default_factory=list)
    attention: list[str] = field(default_factory=list)  # what someone should look at
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    simulated: bool = False


@dataclass(frozen=True)
class Comparison:
    """Models, or settings of one model, measured on the same held-out data."""

    rows: list[dict[str, Any]]  # one for each
    best: str
    details: dict[str, Any]
    simulated: bool
    warnings: list[str]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)


@dataclass(frozen=True)
class Cohort:
    """One wave of a cohort. A command prints every field but `members`, which --out writes."""

    name: str
    wave: int  # from 1
    at: str  # local time
    horizon: float  # hours from `at` in which rides count
    size: int
    treatment: int
    control: int
    expected_rate: float | None  # the share expected to ride with no coupon
    detectable_lift: float | None  # the least rise in it that these arms can show, with 80% power
    left_out: dict[str, int]  # candidates, by reason
    definition: dict[str, Any]
    run: str | None  # whose scores chose the members
    simulated: bool
    warnings: list[str]
    members: "pd.DataFrame" = field(repr=False, compare=False)  # passenger_id, arm, coupon, score


@dataclass(frozen=True)
class CampaignReport:
    """A row has `outcome`, `arm`, `size`, `rate`, `verdict`, and `lift` from `lift_low` to `lift_high`."""

    arms: list[dict[str, Any]]  # for the first outcome
    other_outcomes: list[dict[str, Any]]
    segments: list[dict[str, Any]]  # with `by` and `value` too
    outcomes: dict[str, str]  # "rate" for one that is yes or no, else "mean"
    control: str
    waves: int
    simulated: bool
    warnings: list[str]
    in_two_arms: int = 0  # people whom a file puts in two arms of one wave, and who were left out

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(
            [{"by": None, "value": None} | row for row in self.arms + self.other_outcomes] + self.segments
        )
        labels = dict.fromkeys(["by", "value", "outcome", "arm", "verdict"], "str")
        return frame.astype(dict.fromkeys(frame, "float64") | labels | {"size": "int64"})


@dataclass(frozen=True)
class DemoResult(TrainResult):
    """The rating model's result, with the rest of what the demo made."""

    intent: TrainResult
    cohorts: list[str]
    campaign: CampaignReport


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool  # more rows matched than the limit allows

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows, columns=self.columns, dtype=object).convert_dtypes()


@dataclass(frozen=True)
class ServerStatus:
    running: bool
    uri: str | None
    user: str | None
    password_file: str | None
    pid: int | None
