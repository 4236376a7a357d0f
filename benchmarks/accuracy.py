"""The comparison of all rating models, or a study, on a file of rides or a simulated city, as a Markdown table.

python benchmarks/accuracy.py rides.csv --rating driver_score --cuts 3
python benchmarks/accuracy.py --simulated 30000 --study patterns
"""

import argparse
import json
import tempfile
from pathlib import Path

from ridegraph import Comparison, Workspace, simulate_city

COLUMNS = {
    "mse": ("MSE", ".4f"),
    "mse_sd": ("Seed sd", ".4f"),
    "mse_ratio": ("Ratio", ".3f"),
    "p_value": ("p", ".3f"),
    "mse_below_five": ("Below 5", ".3f"),
    "mse_new_drivers": ("New drivers", ".3f"),
    "mse_never_rated": ("Never rated", ".3f"),
    "mse_reweighted": ("As if unrated", ".3f"),
    "unhappy_auc": ("AUC", ".3f"),
    "unhappy_average_precision": ("AP", ".3f"),
    "unhappy_lift": ("Lift", ".1f"),
    "unhappy_brier": ("Brier", ".4f"),
    "validation_mse": ("Validation", ".4f"),
    "seconds": ("Seconds", ".0f"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path)
    source.add_argument("--simulated", type=int, metavar="RIDES")
    parser.add_argument("--rating", default="rating", help="the file's rating column")
    parser.add_argument("--study", choices=["patterns", "architecture"])
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--split", default="time")
    parser.add_argument("--preset")
    parser.add_argument("--cuts", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch, "workspace"))
        if arguments.simulated:
            for table, path in simulate_city(Path(scratch, "city"), rides=arguments.simulated).items():
                workspace.load(path, table=table)
        else:
            workspace.load(arguments.file, mapping={"rating": arguments.rating})
        options = {name: getattr(arguments, name) for name in ("split", "preset", "cuts", "seeds")}
        if arguments.study:
            show(workspace.study(arguments.study, **options))
        else:
            show(workspace.compare(models=arguments.model, **options))


def show(result: Comparison) -> None:
    labels = [name for name, value in result.rows[0].items() if isinstance(value, str)]
    lines = [[*labels, *(header for header, _ in COLUMNS.values())], ["---"] * (len(labels) + len(COLUMNS))]
    for row in result.rows:
        figures = ("" if row[name] is None else format(row[name], style) for name, (_, style) in COLUMNS.items())
        lines.append([*(row[name] for name in labels), *figures])
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))
    print(json.dumps(result.details))


if __name__ == "__main__":
    main()
