"""`intent watch`: decide on a coupon for each map query as it arrives. It stores no query or decision."""

import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from ml.intent.features.categories import QueryCategoriser
from ml.intent.live import LiveScorer
from ml.intent.model import IntentModel
from ridegraph.errors import InputError, InputWarning
from ridegraph.jobs.intent.events import EventReader, whole_lines
from ridegraph.jobs.intent.watch_state import open_watch_state
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.coupon_rule import LiveCouponRule
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.intent_runs import IntentRun

_STALE = (
    "Line {line} is dated {at:%Y-%m-%d %H:%M}, long after the last stored request, so the scores assume that nobody "
    "has asked for a ride since. Load newer requests, and start watching again."
)


def watch(
    folder: Folder,
    events: Iterable[str | bytes | Mapping[str, Any]],
    *,
    threshold: float | None,
    run_name: str | None,
    allow_overlap: bool,
    encoding: str | None,
) -> Iterator[dict[str, Any]]:
    """Return an iterator of coupon decisions, one for each usable event. A bad event is skipped with a warning.

    The history is fixed now, and events are read as the result is iterated. Opt-outs and waves are followed live.

    Args:
        events: Map queries, as JSON lines or mappings.
        threshold: The least intent that earns a coupon, or None for the model's own.
        run_name: The intent run to use, or None for the serving one.
        allow_overlap: Whether a member of an open wave may get a coupon.
        encoding: The encoding of any line of bytes that is not UTF-8.

    Returns:
        Dictionaries of `passenger_id`, `at`, `category`, `intent` and `coupon`. Where the intent was high enough and
        the coupon was refused all the same, `withheld` says why.

    Raises:
        InputError: `threshold` is not a probability, or there is no such run.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold {threshold:g} is not a probability. Give a number from 0 to 1.")
    record = Record(folder, folder.manifest())
    reader = EventReader(record.manifest.rules, encoding)
    run = IntentRun.find(folder, record.manifest, run_name)
    model = IntentModel.load(run.path)
    vocabulary = model.vocabulary
    if not vocabulary.searches:
        warnings.warn(
            f"Run {run.path.name} learned without map queries, so an event only says whom to score and when. Load past "
            "queries with `ridegraph load FILE --table queries`, and train again.",
            InputWarning,
            stacklevel=3,
        )
    categories = QueryCategoriser(record.table("pois"))
    file, timeline = open_watch_state(folder, record, run, vocabulary)
    scorer, stale_from = LiveScorer(model, timeline), pd.Timestamp(timeline.facts["last_request_at"]) + run.fresh_for
    weakref.finalize(scorer, file.close)
    rule = LiveCouponRule(folder, allow_overlap=allow_overlap)
    cutoff = model.fitted.threshold if threshold is None else threshold

    def decisions() -> Iterator[dict[str, Any]]:
        warned = False
        for line, event in enumerate(whole_lines(events), start=1):
            if isinstance(event, str | bytes) and not event.strip():
                continue
            try:
                query = reader.read(event)
            except InputError as error:
                warnings.warn(f"Skipped line {line}: {error}", InputWarning, stacklevel=2)
                continue
            if query["at"] > stale_from and not warned:
                warned = True
                warnings.warn(_STALE.format(line=line, at=query["at"]), InputWarning, stacklevel=2)
            query["category"] = categories.of(query["category"], query["poi_id"], query["text"])
            intent = scorer.after(query)
            withheld = rule.refusal(query["passenger_id"], query["at"]) if intent >= cutoff else ""
            yield {
                "passenger_id": query["passenger_id"],
                "at": query["at"].isoformat() if reader.zoned else query["at"].tz_localize(None).isoformat(),
                "category": query["category"],
                "intent": intent,
                "coupon": intent >= cutoff and not withheld,
            } | ({"withheld": withheld} if withheld else {})

    return decisions()
