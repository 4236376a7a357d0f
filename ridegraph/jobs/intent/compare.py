"""`intent compare`: the paper's three comparisons, on the split that `intent train` uses."""

from ml.intent.metrics import roc
from ml.intent.model_specs import STUDIES
from ml.intent.study import IntentStudy, pattern_table
from ridegraph.jobs.intent.study import IntentRequest, recipe_for, review
from ridegraph.results import Comparison, Progress
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.comparisons import keep


@public_errors()
def compare(folder: Folder, request: IntentRequest, progress: Progress) -> Comparison:
    recipe, record = recipe_for(folder, request), Record(folder, folder.manifest())
    data = IntentSources(record).whole()
    study = IntentStudy(data, recipe, lambda stage: progress(stage, 0, 0))
    rows, curves = [], []
    for title, entries in STUDIES.items():
        seen_before: list[str] = []
        for (model, inputs), designs in entries.items():
            columns = study.fitting.columns(designs[0])
            if title == "sources" and columns == seen_before and not designs[0].feed:
                continue  # the workspace lacks this stage's table
            seen_before, key = columns, {"study": title, "model": model, "inputs": inputs}
            rows.append(key | study.row(designs))
            curves.append(key | roc(study.test.label, study.intent(designs)))
    report, warnings = review(data, study)
    details = {
        "horizon": recipe.config.horizon,
        "served": study.served()[0],
        "roc": curves,
        "patterns": pattern_table(study.fitting.featuriser).to_dict("records"),
        "unmapped_queries": report,
    }
    return keep(folder, "intent", Comparison(rows, study.chosen, details, record.manifest.simulated, warnings))
