"""Add what is new in the public API to pinned.txt: `python -m tests.public.pin`. It never takes anything out.

A line is `subject: fact; fact`, and `a > b` is an argument or part of `a`. Facts may be added but not lost. The one
exception is `required`, which an argument may lose but, once its command or function is pinned, never gain. Edit a
line by hand only where users can see no change, as when a default moves behind a None, or if it was never released.
"""

import sys
import tempfile
from pathlib import Path

from tests.public.surface import surface

PINNED = Path(__file__).with_name("pinned.txt")


def read():
    lines = (line.partition(": ") for line in PINNED.read_text().splitlines())
    return {subject: facts.split("; ") for subject, _, facts in lines}


def broken(pinned, found):
    problems = [f"{subject} is gone" for subject in pinned if subject not in found]
    for subject, facts in found.items():
        before = pinned.get(subject, [])
        problems += [f"{subject} has lost {fact!r}" for fact in before if fact not in (*facts, "required")]
        if "required" in facts and "required" not in before and subject.partition(" > ")[0] in pinned:
            problems.append(f"{subject} is newly required")
    return problems


def unpinned(pinned, found):
    new = {subject: [fact for fact in facts if fact not in pinned.get(subject, ())] for subject, facts in found.items()}
    return [f"{subject}: {'; '.join(facts)}" for subject, facts in new.items() if facts]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        pinned, found = read(), surface(Path(scratch))
    if problems := broken(pinned, found):
        sys.exit("\n".join(["Nothing was pinned, because these would break users' programs:", *problems]))
    PINNED.write_text("".join(f"{subject}: {'; '.join(found[subject])}\n" for subject in sorted(found)))
    sys.stdout.write("".join(f"Pinned {line}\n" for line in unpinned(pinned, found)))


if __name__ == "__main__":
    main()
