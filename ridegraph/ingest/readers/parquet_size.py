"""Estimating the memory that a Parquet file will take once read. Its own figures count a repeated value only once."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ridegraph.ingest.readers.trial_read import fits_in_memory
from ridegraph.ingest.schema.limits import MemoryAllowance, check_size

_TEXT_COPIES = 3  # text is copied as it is cleaned and stored


def spend_on_parquet(path: Path, content: bytes, metadata: pq.FileMetaData, allowance: MemoryAllowance) -> None:
    """Spend the memory that the file's table will take, without building it. Refuse the file if that is too much."""
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    stored = sum(group.total_byte_size for group in groups)
    check_size(path, stored)
    allowance.spend_on_cells(path, sum(group.num_rows for group in groups), 0)
    allowance.spend(path, stored)
    repeating, has_deltas = [], False
    for i in range(metadata.num_columns):
        column, chunks = metadata.schema.column(i), [group.column(i) for group in groups]
        values = sum(chunk.num_values for chunk in chunks)  # each item of a list is one
        key = len(column.path) if column.max_repetition_level else 0  # as text, each item of a list repeats its keys
        allowance.spend_on_cells(path, 0, values)
        allowance.spend(path, values * (max(column.length, 0) + key))
        if column.physical_type == "BYTE_ARRAY":
            encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
            if encodings & {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}:  # Arrow cannot read these as a dictionary
                has_deltas = True
            elif encodings & {"RLE_DICTIONARY", "PLAIN_DICTIONARY"}:
                repeating.append(column.path)
    if has_deltas and not fits_in_memory("parquet", content, allowance.left // _TEXT_COPIES):
        raise allowance.refusal(path)
    # As dictionaries, the repeated values are counted without being copied.
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=repeating, arrow_extensions_enabled=False)
    for i in range(len(groups) if repeating or has_deltas else 0):
        table = file.read_row_group(i, columns=None if has_deltas else repeating)
        allowance.spend(path, _TEXT_COPIES * sum(_text_bytes(chunk) for column in table for chunk in column.chunks))


def _text_bytes(array: pa.Array) -> int:
    """Return the size of an array's values, with those of a dictionary written out."""
    if isinstance(array, pa.ExtensionArray):
        return _text_bytes(array.storage)
    if isinstance(array, pa.DictionaryArray):
        lengths = pc.binary_length(array.dictionary.cast(pa.large_binary()))
        return pc.sum(lengths.take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else array.nbytes
