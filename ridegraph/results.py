"""What the public API returns. With --json, a command prints the same fields."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ridegraph.display import Displayed, first_rows_as_html

if TYPE_CHECKING:
    import pandas as pd

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the work done and its total, which is 0 where it is not known."""


@dataclass(frozen=True)
class LoadReport(Displayed):
    """What a load did. `rows_read` is always the sum of the four counts after it.

    Attributes:
        rows_read: The rows of all its files, without titles, totals and empty rows.
        added: Rows that were new.
        updated: Rows that changed a stored one.
        unchanged: Rows that changed nothing, or that wait for their rides.
        rejected: Rows that could not be used.
        warnings: What was left out or read in an unusual way.
        table: The table that the rows went into.
        columns: The header behind each field.
        rejects_file: Where the rejected rows and their reasons were written, if there were any.
        dry_run: Whether nothing was stored.
        files: Each file or sheet that was read, in the order in which they were applied.
        extra_columns: How each other column is stored, by header: as "numbers", "labels" or "feedback".
        load: The load's name, for `undo`.
        waiting: Rows, such as early ratings, that are kept until their rides come.
        replaced: Earlier loads of the same files, which this one took back.
    """

    rows_read: int
    added: int
    updated: int
    unchanged: int
    rejected: int
    warnings: list[str]
    table: str
    columns: dict[str, str]
    rejects_file: str | None
    dry_run: bool
    files: list[str] = field(default_factory=list)
    extra_columns: dict[str, str] = field(default_factory=dict)
    load: str | None = None
    waiting: int = 0
    replaced: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class UndoReport(Displayed):
    """What taking a load back did.

    Attributes:
        load: The load's name.
        table: The table that it had gone into.
        files: The names of its files.
        removed: The rows that are gone.
        restored: The rows that have their earlier values back.
        warnings: What still shows the load, such as a run that was trained on it.
        dry_run: Whether nothing was changed.
    """

    load: str
    table: str
    files: list[str]
    removed: int
    restored: int
    warnings: list[str]
    dry_run: bool


@dataclass(frozen=True)
class ForgetReport(Displayed):
    """What an erasure removed.

    Attributes:
        entity: "passenger", "driver" or "contacts".
        people: How many people were forgotten.
        removed: The rows that went, by table. For contact details, the values that went, by `table.column`.
        outputs: The other files that were cleaned, relative to the workspace.
        warnings: The places that could not be reached.
        dry_run: Whether nothing was changed.
    """

    entity: str
    people: int
    removed: dict[str, int]
    outputs: list[str]
    warnings: list[str]
    dry_run: bool


@dataclass(frozen=True)
class Status(Displayed):
    """What a workspace holds.

    Attributes:
        rides: The rides that took place. A shared ride counts once.
        requests: The requests that did not become rides.
        rated: The rides that have a rating.
        drivers: The drivers that any table names.
        passengers: The passengers that any table names.
        spots: The spots of the grid.
        store: "embedded" or "neo4j".
        tables: The stored rows, by table.
        timezone: The city's time zone, or None if times are taken as written.
        run: The serving rating run.
        simulated: Whether it holds the demo's simulated city.
        intent_run: The serving intent run.
        cohorts: The names of the saved cohorts.
    """

    rides: int
    requests: int
    rated: int
    drivers: int
    passengers: int
    spots: int
    store: str
    tables: dict[str, int]
    timezone: str | None
    run: str | None
    simulated: bool
    intent_run: str | None = None
    cohorts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TrainResult(Displayed):
    """What training a rating model or an intent model gave.

    Attributes:
        run: The name under which it is stored.
        model: The kind of model.
        metrics: Its figures on the test data. They are empty for a run that learned embeddings only.
        device: Where it was trained.
        seconds: How long that took.
        simulated: Whether the data is the demo's simulated city.
        warnings: What was left out, and any reason to doubt the model.
        embedding_metrics: For a rating model, the `recall` of the passengers' embeddings on later rides, and the
            `recall_of_popularity`. They are empty if no passenger went anywhere new.
    """

    run: str
    model: str
    metrics: dict[str, Any]
    device: str
    seconds: float
    simulated: bool
    warnings: list[str]
    embedding_metrics: dict[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass
class RetrainReport(Displayed):
    """What one night's `retrain` did.

    Attributes:
        at: When it began, in UTC.
        changed: Whether anything was new.
        finished: Whether it ran to its end.
        loaded: For each file, its `file`, `table` and `load`, and the counts of a `LoadReport`.
        set_aside: For each file that was refused, its `file`, the `reason` and where it was `moved_to`.
        waiting: The files that are still being written.
        rating: The `outcome` for the rating model ("promote", "reject" or "wait"), its `reason` and the serving `run`.
        intent: The same for the intent model.
        drift: For each input and figure, its `kind`, `name`, `before`, `now`, `size`, `p_value` and `drifted`.
        cohorts: The `name`, `wave`, `at` and `size` of each wave that was drawn.
        pruned: The old runs that were removed.
        attention: What someone should look at.
        warnings: The notices of its loads and trainings.
        seconds: How long it took.
        simulated: Whether the data is the demo's simulated city.
        scores_written: The table that the scores went `to`, and its `rows`. A stored report does not have it.
        weekly_report: The file of the weekly report, if it wrote one.
    """

    at: str
    changed: bool = False
    finished: bool = False
    loaded: list[dict[str, Any]] = field(default_factory=list)
    set_aside: list[dict[str, Any]] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    rating: dict[str, Any] | None = None
    intent: dict[str, Any] | None = None
    drift: list[dict[str, Any]] = field(default_factory=list)
    cohorts: list[dict[str, Any]] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)
    attention: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    simulated: bool = False
    scores_written: dict[str, Any] | None = None
    weekly_report: str | None = None


@dataclass(frozen=True)
class Comparison(Displayed):
    """Models, or settings of one model, measured on the same held-out data.

    Attributes:
        rows: The figures of each.
        best: The name of the one that did best.
        details: What they share, such as the split and the number of test rides.
        simulated: Whether the data is the demo's simulated city.
        warnings: What was left out, and anything unusual about the split.
    """

    rows: list[dict[str, Any]]
    best: str
    details: dict[str, Any]
    simulated: bool
    warnings: list[str]

    def to_frame(self) -> "pd.DataFrame":
        """Return `rows` as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.rows)


@dataclass(frozen=True)
class Cohort(Displayed):
    """One wave of a cohort. A command prints every field but `members`, which `--out` writes.

    Attributes:
        name: The cohort's name.
        wave: The wave's number, from 1.
        at: When its coupons go out, in the city's time.
        horizon: The hours from `at` in which rides count.
        size: Its members, in both arms.
        treatment: The members who were drawn to get the coupon.
        control: The members who are held out.
        expected_rate: The share who are expected to ride with no coupon.
        detectable_lift: The smallest rise in that share which these arms would show four times in five.
        left_out: The candidates who were left out, by reason.
        definition: The options by which it was drawn.
        run: The run whose scores chose the members, if any did.
        simulated: Whether the data is the demo's simulated city.
        warnings: Anything unusual about the drawing.
        members: Each member's `passenger_id`, `arm`, `coupon` and `score`, best first.
        expected_extra_rides: For a cohort chosen by uplift, the rides that its coupons are expected to add.
        larger_holdout: For a cohort with a budget, the `holdout`, `control` and `detectable_lift` that the same coupons
            could have with more controls, if that would help.
        travel: For a wave of look-alikes that was just drawn, how its "seeds" and its "members" travel, in words.
    """

    name: str
    wave: int
    at: str
    horizon: float
    size: int
    treatment: int
    control: int
    expected_rate: float | None
    detectable_lift: float | None
    left_out: dict[str, int]
    definition: dict[str, Any]
    run: str | None
    simulated: bool
    warnings: list[str]
    members: "pd.DataFrame" = field(repr=False, compare=False)
    expected_extra_rides: float | None = None
    larger_holdout: dict[str, Any] | None = None
    travel: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CampaignReport(Displayed):
    """What a campaign changed.

    A row has `outcome`, `arm`, `size`, `rate` and `verdict`, and the `lift` over the control, whose 95% interval runs
    from `lift_low` to `lift_high`.

    Attributes:
        arms: A row for each arm on the first outcome, the control first.
        other_outcomes: The same for the other outcomes.
        segments: The same within each segment, which `by` and `value` name.
        outcomes: For each outcome, "rate" if it is yes or no, and otherwise "mean".
        control: The name of the control arm.
        waves: How many waves were pooled.
        simulated: Whether the data is the demo's simulated city.
        warnings: What could make the figures misleading.
        in_two_arms: The people whom a file puts in two arms of one wave, and who were left out.
    """

    arms: list[dict[str, Any]]
    other_outcomes: list[dict[str, Any]]
    segments: list[dict[str, Any]]
    outcomes: dict[str, str]
    control: str
    waves: int
    simulated: bool
    warnings: list[str]
    in_two_arms: int = 0

    def to_frame(self) -> "pd.DataFrame":
        """Return the rows of `arms`, `other_outcomes` and `segments` as one pandas frame."""
        import pandas as pd

        frame = pd.DataFrame(
            [{"by": None, "value": None} | row for row in self.arms + self.other_outcomes] + self.segments
        )
        labels = dict.fromkeys(frame.filter(["by", "value", "outcome", "arm", "verdict", "adjusted_verdict"]), "str")
        return frame.astype(dict.fromkeys(frame, "float64") | labels | {"size": "int64"})


@dataclass(frozen=True)
class TrialPlan(Displayed):
    """The size of a trial that would detect a lift, or the lift that a budget can detect, four times in five.

    Attributes:
        lift: The rise in the share who ride that the trial would detect. None if it is too small to detect any.
        people: The members of both arms, added up over the waves.
        holdout: The control arm's share.
        waves: How many waves that takes, since one can hold only those who are eligible.
        size: The members of each wave.
        coupons: The coupons of all the waves.
        cost: What they cost, if the cost of one was given.
        people_adjusted: The people who would be enough for the lift that is adjusted for earlier riding.
        eligible: The passengers who could be in a wave now.
        expected_rate: The share of them who are expected to ride with no coupon.
        horizon: The hours in which rides count.
        within_budget: Whether the budget pays for the trial, if a budget was given.
        holdouts: What the budget can detect with each `holdout`: its `coupons`, `control`, `waves`, `detectable_lift`
            and `detectable_lift_adjusted`. Empty without a budget.
        simulated: Whether the data is the demo's simulated city.
        warnings: Anything unusual about the audience.
    """

    lift: float | None
    people: int
    holdout: float
    waves: int
    size: int
    coupons: int
    cost: float | None
    people_adjusted: int
    eligible: int
    expected_rate: float
    horizon: float
    within_budget: bool | None
    holdouts: list[dict[str, Any]]
    simulated: bool
    warnings: list[str]


@dataclass(frozen=True)
class UpliftResult(Displayed):
    """What an uplift model learned from a trial. Every figure comes from people whom the model had not seen.

    Attributes:
        run: The name under which it is stored.
        gain: The outcomes that each coupon adds over choosing at random, averaged over all budgets.
        gain_low: The lower end of its 95% interval.
        gain_high: The upper end.
        gain_over_intent: The same over choosing those likeliest to have the outcome with no coupon.
        gain_over_intent_low: The lower end of its 95% interval.
        gain_over_intent_high: The upper end.
        tells_apart: Whether the gain is clearly above 0. If not, `cohort create --uplift` refuses the run.
        outcome: What was counted.
        treatment: The size of the trial's treatment arm.
        control: The size of its control arm.
        qini: For each `share` of people who get the coupon, the extra outcomes for each person in the trial when they
            are chosen by `uplift` (with `uplift_low` and `uplift_high`), by `intent` and at `random`.
        attributes: What the model goes by, the most used first.
        left_out: The columns that it may not use, each with the reason.
        simulated: Whether the data is the demo's simulated city.
        warnings: What was left out, and any reason to doubt the model.
    """

    run: str
    gain: float
    gain_low: float
    gain_high: float
    gain_over_intent: float
    gain_over_intent_low: float
    gain_over_intent_high: float
    tells_apart: bool
    outcome: str
    treatment: int
    control: int
    qini: list[dict[str, float]]
    attributes: list[str]
    left_out: dict[str, str]
    simulated: bool
    warnings: list[str]

    def to_frame(self) -> "pd.DataFrame":
        """Return `qini` as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.qini)


@dataclass(frozen=True)
class DemoResult(TrainResult):
    """The demo's rating model, with the rest of what it made.

    Attributes:
        intent: The result of training the intent model.
        cohorts: The names of the cohorts that it saved.
        campaign: The report on those cohorts.
        uplift: What the uplift model learned from the first wave.
        true_extra_rides: By cohort, the rides that its coupons really added, which only a simulation can know.
    """

    intent: TrainResult
    cohorts: list[str]
    campaign: CampaignReport
    uplift: UpliftResult | None = None
    true_extra_rides: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class PeriodReport(Displayed):
    """What changed from one period to another, and why. Intervals are 95%, and a figure that is unknown is None.

    Attributes:
        period: The period that is reported on.
        against: The period that it is compared with.
        title: Both, in words.
        rating_change: The mean rating of `period` minus that of `against`.
        rating_change_low: The lower end of its interval.
        rating_change_high: The upper end.
        cause: The part that explains most of the change, if it is beyond chance.
        parts: For each `cause` ("raters", "drivers", "rides" and "other"), its `stars`, `stars_low` and `stars_high`.
            The stars sum to `rating_change`.
        movers: The `kind` ("driver", "area" or "hour") and `id` of each whose ratings moved beyond chance, with the
            `stars` by which they moved against the rest, `stars_low`, `stars_high`, `ratings_before` and
            `ratings_after`.
        figures: For each `figure`, its value `before` (in `against`) and `after`, the `change` with `change_low` and
            `change_high`, and a `verdict`. They are "rides_per_day", "unserved_share", "rating", "returning_rating"
            and "unhappy_share", where the data has them.
        counts: The `rides`, `ratings` and `raters` of each period, as [before, after], and the `returning_raters`.
        trend: The `mean` rating and its `margin` for each day or week, which starts on `from`, around both periods.
        unhappy_stars: The highest rating that counts as unhappy.
        summary: The findings in sentences, the main one first.
        simulated: Whether the data is the demo's simulated city.
        warnings: What could make the comparison misleading.
    """

    period: str
    against: str
    title: str
    rating_change: float | None
    rating_change_low: float | None
    rating_change_high: float | None
    cause: str | None
    parts: list[dict[str, Any]]
    movers: list[dict[str, Any]]
    figures: list[dict[str, Any]]
    counts: dict[str, Any]
    trend: list[dict[str, Any]]
    unhappy_stars: float
    summary: list[str]
    simulated: bool
    warnings: list[str]

    def to_frame(self) -> "pd.DataFrame":
        """Return `figures` as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.figures)


@dataclass(frozen=True)
class QueryResult(Displayed):
    """The answer to a Cypher query.

    Attributes:
        columns: The names of the columns.
        rows: The rows, as JSON values. A node or relationship is a dict of its properties and a `_label`.
        truncated: Whether more rows matched than the limit allows.
        time_columns: The positions of the columns that hold times or dates, which are ISO text in `rows`. A command
            does not print it.
    """

    columns: list[str]
    rows: list[list[Any]]
    truncated: bool
    time_columns: list[int] = field(default_factory=list)

    def to_frame(self) -> "pd.DataFrame":
        """Return the rows as a pandas frame, with times as times. They are the city's, and carry no zone."""
        import pandas as pd

        frame = pd.DataFrame(self.rows, columns=self.columns, dtype=object).convert_dtypes()
        for place in self.time_columns:
            with suppress(ValueError):  # times that a query made with several offsets have no one type
                frame.isetitem(place, pd.to_datetime(frame.iloc[:, place], format="ISO8601"))
        return frame

    def _repr_html_(self) -> str:
        cut = "<p>More rows matched than the limit allows.</p>" if self.truncated else ""
        return first_rows_as_html(replace(self, rows=self.rows[:100]).to_frame(), len(self.rows)) + cut


@dataclass(frozen=True)
class ServerStatus(Displayed):
    """The state of the workspace's own Neo4j server. The other fields are None unless it is running.

    Attributes:
        running: Whether it is running.
        uri: Its Bolt address.
        user: The user to log in as.
        password_file: The file that holds that user's password.
        pid: The id of its process.
    """

    running: bool
    uri: str | None
    user: str | None
    password_file: str | None
    pid: int | None
