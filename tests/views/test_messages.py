"""Messages in the app name its controls, and never a flag or a folder of the server."""

import ast
import re
from pathlib import Path

import pytest

from ridegraph.views.managing.messages import LABELS, for_the_app

ROOT, WORKSPACE = Path(__file__).parents[2], Path("/srv/my city")


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        (
            "a.csv: 2 rows are bad. Correct them, or add --allow-rejects to load the rest.",
            "a.csv: 2 rows are bad. Correct them, or tick “Load the usable rows anyway” to load the rest.",
        ),
        (
            "It is unclear. Say which, with --map driver_id=rider or --map passenger_id=rider.",
            "It is unclear. Say which, with “Driver id” set to rider or “Passenger id” set to rider.",
        ),
        (
            "They are twice. To read the local ones, add: --map start_at=a --map end_at=b",
            "They are twice. To read the local ones, set “Start at” to a and “End at” set to b",
        ),
        ("No order. Add --date-order dmy or mdy.", "No order. Set “Order of dates” to Day first or Month first."),
        ("It took too long. Narrow it, or raise --timeout.", "It took too long. Narrow it."),
        ("No model. Run `ridegraph train` first.", "No model. Press “Train the rating model” on the Runs page first."),
        ("/data/in/a.csv: row 2 has '--map /a/b', 1/2 km/h.", "a.csv: row 2 has '--map /a/b', 1/2 km/h."),
        (
            "The workspace /srv/my city is being changed by `load` (process 7) on host-1 since noon.",
            "The workspace is being changed by another job (load) since noon.",
        ),
        ("It is damaged. Restore it. `ridegraph doctor` checks every file.", "It is damaged. Restore it."),
        ("/srv/my city/record/a.parquet is missing.", "record/a.parquet is missing."),
        ("Neo4j at bolt://db:7687/x does not answer.", "Neo4j at bolt://db:7687/x does not answer."),
    ],
)
def test_a_message_names_the_control_and_leaves_users_text_alone(message, reworded):
    assert for_the_app(message, WORKSPACE) == reworded
    assert for_the_app(reworded, WORKSPACE) == reworded


def strings_of(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "word" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "\n" not in node.value:
            yield node.value


@pytest.mark.slow
def test_no_message_of_the_source_keeps_a_flag_and_no_advice_on_reading_a_file_is_lost():
    flag = re.compile(r"(?<![\w'-])--[a-z]{2}")
    files = [file for package in ("ridegraph", "graph", "ml") for file in (ROOT / package).rglob("*.py")]
    messages = [(file, text) for file in files for text in strings_of(file) if flag.search(text) and " " in text]
    assert len(messages) > 100
    assert [text for _, text in messages if flag.search(re.sub("'.*?'", "", for_the_app(text, WORKSPACE)))] == []
    of_reading = {
        name for file, text in messages if "ingest" in file.parts for name in re.findall(r"--([a-z-]+)", text)
    }
    assert of_reading - LABELS.keys() <= {"map", "workspace", "sql", "query", "changed-column"}


def test_every_label_that_a_message_can_name_is_on_a_page():
    pages = "\n".join(file.read_text(encoding="utf-8") for file in (ROOT / "app").rglob("*.py"))
    assert [flag for flag, label in LABELS.items() if f'"{flag}"' not in pages and f'"{label}"' not in pages] == []
