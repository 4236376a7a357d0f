"""The results of `intent train` and `intent compare`, in words and tables."""

from collections.abc import Mapping
from typing import Any

from ridegraph.results import Comparison, TrainResult

_COLUMNS = {
    "validation_auc": ("Validation AUC", ".3f"),
    "auc": ("Test AUC", ".3f"),
    "average_precision": ("Avg precision", ".3f"),
    "lift_1": ("Lift at 1%", ".1f"),
    "lift_5": ("at 5%", ".1f"),
    "lift_10": ("at 10%", ".1f"),
}
_STUDIES = {"models": "Model", "inputs": "One kind of input", "sources": "Adding sources"}
_PATTERNS_SHOWN = 5


def describe_intent_run(result: TrainResult) -> str:
    """Return the served model's test figures, a table of every model, and the strongest patterns."""
    metrics = result.metrics
    lines = [
        f"Trained intent run {result.run} on {result.device} in {result.seconds:.0f} s, from "
        f"{', '.join(metrics['sources'])}. Serving: {result.model}.",
        *_served(metrics, metrics["horizon"], result.simulated),
        "",
        *_table("Model", metrics["models"]),
        *_patterns(metrics["patterns"]),
    ]
    return "\n".join(lines)


def describe_comparison(result: Comparison) -> str:
    """Return the best intent model's test figures, a table for each study, and the strongest patterns."""
    lines = [
        f"Best on validation: {result.best}, which `ridegraph intent train` would serve.",
        *_served(result.details["served"], result.details["horizon"], result.simulated),
    ]
    for study, title in _STUDIES.items():
        label = "{model}" if study == "models" else "{inputs} ({model})"
        lines += ["", *_table(title, {label.format(**row): row for row in result.rows if row["study"] == study})]
    return "\n".join(lines + _patterns(result.details["patterns"]))


def _served(figures: Mapping[str, Any], horizon: float, simulated: bool) -> list[str]:
    """Return lines on the test samples, the served model's AUC, and what the coarse filter saves and loses."""
    coarse, samples = figures["filter"], "simulated samples" if simulated else "samples"
    return [
        f"Test: {figures['test_samples']:,} {samples} from {figures['test_from'][:10]}. "
        f"{figures['rate']:.1%} were followed by a request within {horizon:g} hours; "
        f"the model expected {figures['mean_intent']:.1%}.",
        f"AUC as served: {figures['auc']:.3f} (95% interval {figures['auc_low']:.3f} to {figures['auc_high']:.3f}), "
        f"against {figures['auc_of_recency']:.3f} for recency alone. "
        f"The top 10% held {figures['lift_10'] / 10:.0%} of the riders.",
        f"The filter saves {coarse['work_saved']:.0%} of the work and loses {coarse['riders_lost']:.1%} of the riders. "
        f"On patterns alone it would save {coarse['work_saved_by_patterns_alone']:.0%} and lose "
        f"{coarse['riders_lost_by_patterns_alone']:.0%}.",
    ]


def _table(title: str, rows: Mapping[str, Mapping[str, Any]]) -> list[str]:
    width = max(map(len, [title, *rows]))
    lines = ["  ".join([title.ljust(width), *(header for header, _ in _COLUMNS.values())])]
    for name, row in rows.items():
        cells = (format(row[key], style).rjust(len(header)) for key, (header, style) in _COLUMNS.items())
        lines.append("  ".join([name.ljust(width), *cells]))
    return lines


def _patterns(patterns: list[dict[str, Any]]) -> list[str]:
    if not patterns:
        return ["", "No pattern was clearly followed by more requests than usual."]
    rows = (f"{row['lift']:4.1f}  {row['support']:7.2%}  {row['pattern']}" for row in patterns[:_PATTERNS_SHOWN])
    return ["", "Lift  Support  Strongest patterns", *rows]
