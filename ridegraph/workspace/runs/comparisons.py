"""The latest comparison of each kind, kept for the app. Nothing depends on them, so they take no lock or commit."""

import json
import os
from dataclasses import asdict, replace
from datetime import UTC, datetime

from ridegraph.results import Comparison
from ridegraph.workspace.folder import Folder


def keep(folder: Folder, kind: str, result: Comparison) -> Comparison:
    """Store a comparison as the latest of its kind and return it, with a warning if it could not be stored."""
    path = folder.path / "comparisons" / f"{kind}.json"
    partial = path.with_name(f".{kind}.{os.getpid()}")
    dated = replace(result, details=result.details | {"made_at": datetime.now(UTC).isoformat()})
    try:
        folder.area("comparisons")
        partial.write_text(json.dumps(asdict(dated)), encoding="utf-8")
        partial.replace(path)
    except OSError as error:  # the result took minutes, and is still good
        return replace(result, warnings=[*result.warnings, f"The comparison was not kept for the app: {error}."])
    return result


def kept(folder: Folder) -> dict[str, Comparison]:
    """Return the latest comparison of each kind, by kind."""
    files = sorted(folder.path.glob("comparisons/[!.]*.json"))
    return {path.stem: Comparison(**json.loads(path.read_bytes())) for path in files}
