"""`intent compare`: the intent paper's comparisons (Tables 1 and 2, Figure 3), on the split of `intent train`."""

from ml.intent.metrics import roc
from ml.intent.model_specs import STUDIES
from ml.intent.study import IntentStudy, pattern_table
from ridegraph.jobs.hardware import computing
from ridegraph.jobs.intent.study import IntentRequest, fit_options_for, review_data
from ridegraph.results import Comparison, Progress
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.comparisons import keep


@public_errors()
@computing
def compare(folder: Folder, request: IntentRequest, progress: Progress) -> Comparison:
    """Measure every model in `STUDIES`, and store and return the comparison. The serving run stays as it is."""
    options, record = fit_options_for(folder, request), Record(folder, folder.manifest())
    data = IntentSources(record).whole()
    study = IntentStudy(data, options, lambda stage: progress(stage, 0, 0))
    rows, curves = [], []
    for title, entries in STUDIES.items():
        previous_columns: list[str] = []
        for (model, inputs), specs in entries.items():
            columns = study.fitting.columns(specs[0])
            if title == "sources" and columns == previous_columns and not specs[0].feed:
                continue  # the workspace lacks this stage's table
            previous_columns, key = columns, {"study": title, "model": model, "inputs": inputs}
            rows.append(key | study.row(specs))
            curves.append(key | roc(study.test.label, study.intent(specs)))
    report, warnings = review_data(data, study)
    details = {
        "horizon": options.config.horizon,
        "served": study.served()[0],
        "roc": curves,
        "patterns": pattern_table(study.fitting.featuriser).to_dict("records"),
        "unmapped_queries": report,
    }
    return keep(folder, "intent", Comparison(rows, study.chosen, details, record.manifest.simulated, warnings))
