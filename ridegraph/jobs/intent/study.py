"""What `intent train` and `intent compare` share: their flags, their settings, and warnings about the data."""

from dataclasses import dataclass
from typing import Any

from ml.intent.features.categories import mapping_report
from ml.intent.features.config import PRESETS, IntentConfig
from ml.intent.features.data import IntentData
from ml.intent.fitting import IntentFitOptions
from ml.intent.study import IntentStudy
from ridegraph.jobs.hardware import choose_device
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.settings import overridden, read_settings

_TABLES = {"queries": "queries", "profiles": "passengers", "visits": "visits", "weather": "weather"}
_FEW_RIDERS = 100


@dataclass(frozen=True)
class IntentRequest:
    """The flags for fitting an intent model, with `horizon` in hours. None leaves the choice to ridegraph.toml."""

    horizon: float | None = None
    seed: int | None = None
    device: str | None = None
    preset: str | None = None
    model: str | None = None


def fit_options_for(folder: Folder, request: IntentRequest) -> IntentFitOptions:
    """Return the options to fit with. A flag overrides ridegraph.toml, which overrides the preset."""
    settings = read_settings(folder.path)
    shared = overridden(settings.train, seed=request.seed, device=request.device)
    preset = overridden(settings.intent, preset=request.preset).preset
    config = IntentConfig(**PRESETS[preset] | settings.intent.model_dump(exclude_unset=True))
    config = overridden(config, horizon=request.horizon, preset=preset, model=request.model)
    return IntentFitOptions(config, shared.seed, choose_device(shared.device))


def review_data(data: IntentData, study: IntentStudy) -> tuple[dict[str, Any], list[str]]:
    """Return the report on queries that found no category, and warnings about the data."""
    report, warnings = mapping_report(data.queries), []
    if report["unmapped"]:
        examples = ", ".join(f"{row['query'][:40]!r} ({row['count']:,})" for row in report["commonest"][:3])
        warnings.append(
            f"{report['unmapped']:,} of {report['queries']:,} queries name no known point of interest, so they count "
            f"as searches of no category. The commonest: {examples}. Add them with `ridegraph load FILE --table pois`."
        )
    warnings += [
        f"Every row of {table} is dated after the period that the test's model learned from, so the test shows nothing "
        "of what it adds. Load its earlier rows too, if there are any."
        for source, table in _TABLES.items()
        if len(getattr(data, source)) and source not in study.vocabulary.sources
    ]
    if study.periods.strays:
        warnings.append(
            f"{study.periods.strays:,} requests are dated weeks before or after all the rest, so no samples were drawn "
            "around them. Check their dates."
        )
    if (riders := len(set(study.test.moments.who[study.test.label]))) < _FEW_RIDERS:
        warnings.append(f"Only {riders} passengers asked for a ride in the test period, so its figures are rough.")
    return report, warnings
