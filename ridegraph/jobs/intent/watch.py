"""`intent watch`: a coupon decision for each query event as it arrives. It stores nothing."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from ml.history.strays import last_usual
from ml.intent.features.categories import QueryCategoriser
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.live import LiveScorer
from ml.intent.model import IntentModel
from ridegraph.errors import InputError, InputWarning
from ridegraph.jobs.intent.events import EventReader, whole_lines
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupon_rule import LiveCouponRule
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.intent_runs import IntentRun

Event = str | bytes | Mapping[str, Any]


def watch(
    folder: Folder,
    events: Iterable[Event],
    *,
    threshold: float | None,
    run_name: str | None,
    allow_overlap: bool,
    encoding: str | None,
) -> Iterator[dict[str, Any]]:
    """The history is read now, and the events as the result is iterated. Opt-outs and waves are followed live."""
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
    sources = IntentSources(record, vocabulary.supplied_columns)
    stale_from = last_usual(sources.request_times()) + run.fresh_for
    parts = [PassengerTimeline.of(share, vocabulary) for share in sources.shares()]
    pa.default_memory_pool().release_unused()  # stacking them is the peak of memory
    return _decisions(
        whole_lines(events),
        reader,
        LiveCouponRule(folder, allow_overlap=allow_overlap),
        sources.categories,
        LiveScorer(model, PassengerTimeline.stacked(parts)),
        model.fitted.threshold if threshold is None else threshold,
        stale_from,
    )


def _decisions(
    events: Iterable[Event],
    reader: EventReader,
    rule: LiveCouponRule,
    categories: QueryCategoriser,
    scorer: LiveScorer,
    threshold: float,
    stale_from: pd.Timestamp,
) -> Iterator[dict[str, Any]]:
    warned = False
    for line, event in enumerate(events, start=1):
        if isinstance(event, str | bytes) and not event.strip():
            continue
        try:
            query = reader.read(event)
        except InputError as error:
            warnings.warn(f"Skipped line {line}: {error}", InputWarning, stacklevel=2)
            continue
        if query["at"] > stale_from and not warned:
            warned = True
            warnings.warn(
                f"Line {line} is dated {query['at']:%Y-%m-%d %H:%M}, long after the last stored request, so the scores "
                "assume that nobody has asked for a ride since. Load newer requests, and start watching again.",
                InputWarning,
                stacklevel=2,
            )
        query["category"] = categories.of(query["category"], query["poi_id"], query["text"])
        intent = scorer.after(query)
        withheld = rule.refusal(query["passenger_id"], query["at"]) if intent >= threshold else ""
        yield {
            "passenger_id": query["passenger_id"],
            "at": query["at"].isoformat() if reader.zoned else query["at"].tz_localize(None).isoformat(),
            "category": query["category"],
            "intent": intent,
            "coupon": intent >= threshold and not withheld,
        } | ({"withheld": withheld} if withheld else {})
