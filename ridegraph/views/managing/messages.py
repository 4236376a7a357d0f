"""Rewording a message for the app. Messages are written for the terminal, and name flags, commands and paths.

`for_the_app` puts the control that does the same in the place of each. The pages take their labels from `LABELS`, so
the two cannot differ. Advice for which the app has no control is left out.
"""

import re
from pathlib import Path

from ridegraph.views.names import plain

LABELS = {  # by the flag that the control stands for
    "table": "The file holds",
    "encoding": "Text encoding",
    "sheet": "Sheet",
    "date-order": "Order of dates",
    "timezone": "Time zone of the city",
    "source-timezone": "Time zone of the file",
    "decimal": "Decimal mark",
    "point-order": "Order of coordinates",
    "rating-scale": "Rating scale",
    "as-of": "Profiles were true on",
    "ignore": "Columns to leave out",
    "factor": "Columns to keep as factors",
    "completed": "Statuses that mean a ride",
    "cancelled": "Statuses that mean no ride",
    "allow-rejects": "Load the usable rows anyway",
    "entity": "Kind of person",
    "replace": "Replace",
    "allow-overlap": "Allow overlap",
    "exclude": "Leave out these cohorts",
    "lapsed": "Days without a ride, at least",
    "cap": "Cohorts in a week, at most",
    "holdout": "Held out, %",
    "budget": "Budget",
    "cost": "Cost of a coupon",
    "at": "Sending time",
    "horizon": "Hours to measure",
    "cohort": "Cohort",
    "wave": "Wave",
    "outcome": "Outcomes",
    "period": "Period",
    "against": "Against",
    "days": "Last days",
}
COLUMNS_HEADING, TIMES_ARE_RIGHT = "Confirm the columns", "The times are right as written"
DATE_ORDERS = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}

_LOAD = r"`ridegraph load FILE(?: --table (\w+))?`"
_TRAIN = r"[Rr]un `(?:ridegraph )?{}train`"
_PHRASES = [  # wording that replacing a flag by its label would not put right, applied in this order
    (r"--map FIELD=COLUMN", f"the boxes under “{COLUMNS_HEADING}”"),
    (r"confirm them with --map \S+?(?=\.?(?: |$))", f"tick “{TIMES_ARE_RIGHT}”"),
    (r"because --map names the column", "as you confirmed"),
    (r"by --map, ", "by its box, "),
    (r"Give your own data a --workspace of its own", "First remove the demo city, on the Data page"),
    (r"another --workspace", "another workspace"),
    (r"Leave the flag out", "Leave it empty"),
    (r"The flags and date order", "The choices"),
    (r"Name them in this command too, so that all are read again, or first take", "First take"),
    (r"with `ridegraph undo LOAD`", "on the Data page"),
    (r"`ridegraph undo` it and", "undo it on the Data page and"),
    (r"`ridegraph loads(?: --out FILE)?`", "the Data page"),
    (r"`ridegraph runs list`", "the Runs page"),
    (r"`ridegraph (?:cohort|queries) list`", "this page"),
    (r"`ridegraph rebuild --new-grid` draws", "“Draw new spots” on the Data page draws"),
    (rf"with {_LOAD}", "on the Data page"),
    (r"with `ridegraph cohort (?:create|refresh|delete)`", "on the Cohorts page"),
    (_TRAIN.format("intent "), "press “Train the intent model” on the Runs page"),
    (_TRAIN.format("uplift "), "press “Learn from finished cohorts” on the Cohorts page"),
    (_TRAIN.format(""), "press “Train the rating model” on the Runs page"),
    (r"needs `ridegraph train` first", "needs a new training first"),
    (r"; `ridegraph intent compare` is", "; a comparison on the Runs page is"),
    (r"Size a (trial|larger one) with `ridegraph cohort plan`", r"Run a \1 with many held out"),
    (r"run `ridegraph retrain --trust-ratings [^`]*`", "whoever runs the nightly retraining can confirm them"),
    (r"; `ridegraph doctor` says how much it may need| `ridegraph doctor` checks every file\.", ""),
    (r"run the command again", "try again"),
    (r"by `([\w ]+)` \(process \d+\) on \S+", r"by another job (\1)"),
    (r"name a FILE of outcomes", "add a “File of outcomes”"),
    (r"Give --wave that wave's number, `latest`, or the name of", "Choose it under --wave, or add"),
    (r"Its last is --wave", "Its last is"),
    (r"Give it with --param (\w+)=VALUE", r"Fill in “\1”"),
    (r"--(?:ids|cypher)\b", "the list"),
    (r",? or (?:shorten|change) --horizon|, or give an earlier --at(?=\.$)| with --table passengers(?= first)", ""),
]
_QUOTED = re.compile(r"""(?<!\w)(?:'.*?'|".*?")(?!\w)""")  # a user's text, which is left as it is
_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z0-9-]*[a-z])\b")
_PROSE = "and|or|if|to|on|of|in|is|for|one|that|needs|names|dates|can|would|are|the|each|from"  # no value of a flag
_VALUE = rf"(?!(?:{_PROSE})\b)([^\s,;]+?)(?=[.,;]?(?: |$))"
_VALUED = "table|encoding|date-order|decimal|point-order|rating-scale|ignore|factor|cancelled|completed|source-timezone"
_BOXES = "|".join(LABELS[flag] for flag in ("allow-rejects", "allow-overlap", "replace"))
_NO_CONTROL = re.compile(rf"{_FLAG.pattern}|ridegraph\.toml|\bFILE\b")
_FOLDERS = re.compile(r"(?<![^\s(])(?:[A-Z]:\\(?:[^\s\\]+\\)*|/(?:[^\s/]+/)+)")


def field_label(field: str) -> str:
    """Return the label of the upload form's box for a field, such as "Pickup latitude" for `start_lat`."""
    return plain(field).capitalize()


def for_the_app(message: str, workspace: Path) -> str:
    """Return a message in the words of the app's controls, with no flag and no folder of the server."""
    message = re.sub(rf"(?i)(?:(the) workspace )?{re.escape(str(workspace))}(?![\w/\\-])", _the_workspace, message)
    message = message.replace(f"{workspace}/", "")
    quoted = _QUOTED.findall(message := message.replace("\0", ""))
    numbers = iter(range(len(quoted)))
    text = _FOLDERS.sub("", _QUOTED.sub(lambda _: f"\0{next(numbers)}\0", message))
    if "--" in text or "`" in text or _NO_CONTROL.search(text):
        text = _with_controls(text)
    return re.sub(r"\0(\d+)\0", lambda number: quoted[int(number[1])], text)


def _the_workspace(found: re.Match[str]) -> str:
    return f"{found[1] or ('the' if found.start() else 'The')} workspace"


def _with_controls(text: str) -> str:
    for pattern, words in _PHRASES:
        text = re.sub(pattern, words, text)
    text = re.sub(r"(--map \S+[^\s,.;]|ZONE) (?=--)", r"\1 and ", text)
    text = re.sub(r"--map (\w+)=COLUMN", lambda found: f"the box “{field_label(found[1])}”", text)
    text = re.sub(r"--map (\w+)=", lambda found: f"“{field_label(found[1])}” set to ", text)
    text = re.sub(r"(--[a-z-]+) (?:COLUMN|ZONE|NAME)\b", r"\1", text)
    text = re.sub(rf"(--(?:{_VALUED})) {_VALUE}", r"\1 set to \2", text)
    text = re.sub(r"\b(?:dmy|mdy|ymd)\b", lambda order: DATE_ORDERS[order[0]], text)
    text = _FLAG.sub(lambda flag: f"“{LABELS[flag[1]]}”" if flag[1] in LABELS else flag[0], text)
    text = re.sub(rf"\b(?:(A)|a)dd (“(?:{_BOXES})”)", lambda found: f"{'T' if found[1] else 't'}ick {found[2]}", text)
    text = re.sub(rf"\bwith (“(?:{_BOXES})”)", r"by ticking \1", text)
    text = re.sub(r"\b(?:(Add|Use|Try)|add):? (“[^”]*”) set to", lambda x: f"{'S' if x[1] else 's'}et {x[2]} to", text)
    first, *later = (_with_alternatives_that_exist(sentence) for sentence in re.split(r"(?<=[.?]) (?=\D)", text))
    first = _FLAG.sub(lambda flag: f"the choice of {flag[1].replace('-', ' ')}", first)
    later = [re.sub(r"^(the|this|press) ", lambda word: word[0].capitalize(), sentence) for sentence in later]
    return " ".join([first, *(sentence for sentence in later if not _NO_CONTROL.search(sentence))])


def _with_alternatives_that_exist(sentence: str) -> str:
    """Return advice of the form "A, or B" without the later ways that need a flag or a setting."""
    first, *others = re.split(r"(?=[,;] or )", sentence.removesuffix("."))
    return "".join([first, *(way for way in others if not _NO_CONTROL.search(way))]) + "." * sentence.endswith(".")
