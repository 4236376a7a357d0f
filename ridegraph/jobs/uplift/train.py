"""`uplift train`: learn whom a coupon persuades, judge that on held-out people, and store the model."""

import platform
import time
from importlib.metadata import version
from typing import Any

from ml.cohorts.report import FEWEST_PEOPLE
from ml.uplift.learner import HeldOut, fit_uplift
from ml.uplift.qini import gains, qini_curve
from ml.uplift.trial import Trial
from ridegraph.errors import InputError
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.hardware import computing
from ridegraph.jobs.uplift.cohort_trial import cohort_trial
from ridegraph.jobs.uplift.file_trial import file_trial
from ridegraph.jobs.uplift.request import UpliftRequest
from ridegraph.results import Progress, UpliftResult
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.registry import serve
from ridegraph.workspace.runs.uplift_runs import UpliftRun

_LIBRARIES = ("ridegraph", "lightgbm", "pandas", "numpy")


@public_errors()
@computing
def train(folder: Folder, request: UpliftRequest, progress: Progress) -> UpliftResult:
    """Train an uplift model, and store and serve it, in one commit. A trial file needs no earlier workspace.

    Raises:
        InputError: There is no usable trial, or it is too small to measure anything.
    """
    started = time.perf_counter()
    with begin_transaction(folder, "uplift train", create=request.file is not None) as transaction:
        manifest = transaction.manifest
        progress("Reading the trial", 0, 0)
        found = (
            file_trial(request) if request.file else cohort_trial(folder, Record(folder, manifest), request, progress)
        )
        trial, simulated = found.trial, manifest.simulated and not request.file
        arms = _arm_sizes(trial)
        progress("Learning whom the coupon persuades", 0, 0)
        model, held_out = fit_uplift(trial, request.seed)
        metrics, qini = _gains(trial, held_out) | arms, qini_curve(trial, held_out)
        summary = found.facts | {
            "kind": "uplift",
            "model": "r-learner",
            "outcome": found.outcome,
            "counts_rides": trial.is_binary or found.outcome == "rides",
            "seed": request.seed,
            "device": "cpu",
            "config": {"outcome": found.outcome, "ignore": list(request.ignore)},
            "data": {"rows": len(trial), "waves": int(trial.wave.max()) + 1, "simulated": simulated},
            "versions": {"python": platform.python_version()} | {library: version(library) for library in _LIBRARIES},
            "timings": {"training": round(time.perf_counter() - started, 3)},
            "metrics": metrics,
        }
        run = UpliftRun(transaction.new_path("runs"))
        run.path.mkdir()
        model.save(run.path)
        run.save(summary, {"qini": qini})
        transaction.update(uplift_runs=[*manifest.uplift_runs, run.path.name])
        serve(transaction, run.path.name)
        transaction.commit()
    return UpliftResult(
        run=run.path.name,
        outcome=found.outcome,
        qini=qini.to_dict("records"),
        attributes=[name if request.file else name.removeprefix(FACTOR) for name in model.most_used()],
        left_out=found.left_out,
        simulated=simulated,
        warnings=found.warnings + ([run.doubt] if run.doubt else []),
        **metrics,
    )


def _arm_sizes(trial: Trial) -> dict[str, Any]:
    sizes = {"treatment": int(trial.treated.sum()), "control": int((~trial.treated).sum())}
    if min(sizes.values()) < FEWEST_PEOPLE:
        raise InputError(
            f"The trial has {sizes['treatment']:,} treated people and {sizes['control']:,} controls, so it cannot tell "
            "whom a coupon persuades. Size a larger one with `ridegraph cohort plan`; until then, choose by intent."
        )
    return sizes


def _gains(trial: Trial, held_out: HeldOut) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for name, gain in zip(("gain", "gain_over_intent"), gains(trial, held_out), strict=True):
        figures |= {name: gain.value, f"{name}_low": gain.low, f"{name}_high": gain.high}
    return figures | {"tells_apart": figures["gain_low"] > 0}
