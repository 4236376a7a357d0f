"""Searching every byte of a workspace, and what each file holds once it is decoded."""

import json
import re
import struct

import numpy as np
import pandas as pd
import safetensors.numpy

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def holding(workspace, *sought):
    """The files in which any of these words or numbers can still be read, by their paths in the workspace."""
    words = [item for item in sought if isinstance(item, str)]
    numbers = np.array([item for item in sought if not isinstance(item, str)], dtype=float)
    spellings = [word.encode(encoding) for word in words for encoding in ("utf-8", "utf-16-le", "utf-16-be")]
    spellings += [struct.pack(f"{order}d", number) for number in numbers for order in "<>"]
    found = []
    for file in sorted(file for file in workspace.path.rglob("*") if file.is_file()):
        content = file.read_bytes()
        text, values = decoded(file, content)
        if (
            any(spelling in content for spelling in spellings)
            or any(word in text for word in words)
            or np.isin(values, [*numbers, *numbers.astype(np.float32)]).any()
        ):
            found.append(file.relative_to(workspace.path).as_posix())
    return found


def decoded(file, content):
    """A file's text and its numbers."""
    text, arrays = "", []
    if file.suffix == ".parquet":
        rows = pd.read_parquet(file)
        text, arrays = rows.select_dtypes(exclude="number").to_csv(), [rows.select_dtypes("number").to_numpy(float)]
    elif file.suffix == ".safetensors":
        arrays = list(safetensors.numpy.load(content).values())
    elif file.suffix == ".json" and content:
        text = json.dumps(json.loads(content), ensure_ascii=False)
    elif file.suffix in (".txt", ".csv", ".log"):
        text = content.decode(errors="replace")
    return text, np.concatenate([[float(number) for number in NUMBER.findall(text)], *map(np.ravel, arrays)])
