"""Parquet files, which are read a batch of rows at a time."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from engine.core.text_files import MAX_BYTES, UnreadableError, check_size
from engine.corpus.formats import objects
from engine.corpus.selection import File, Record

MAX_ROWS, MAX_CELLS = 10_000_000, 200_000_000
_BATCH_ROWS = 1_000
_REMEDY = "Save a sample of it, with only the columns that you need."


def records(stream: IO[bytes], file: File) -> Iterator[Record]:
    try:
        _check_limits(stream, file)
        batches = pq.ParquetFile(stream).iter_batches(_BATCH_ROWS, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist())
        yield from objects.item_records(rows, file)
    except (pa.ArrowException, OSError, KeyError, ValueError, OverflowError) as error:
        raise UnreadableError(
            f"{file.path} is damaged, or is not a Parquet file. Save it again."
        ) from error


def _check_limits(stream: IO[bytes], file: File) -> None:
    metadata = pq.ParquetFile(stream).metadata
    chunks = [
        metadata.row_group(group).column(column)
        for group in range(metadata.num_row_groups)
        for column in range(metadata.num_columns)
    ]
    if metadata.num_rows > MAX_ROWS or sum(chunk.num_values for chunk in chunks) > MAX_CELLS:
        raise UnreadableError(
            f"{file.path} has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. {_REMEDY}"
        )
    stored = sum(chunk.total_uncompressed_size for chunk in chunks)
    check_size(file.path, stored, MAX_BYTES, _REMEDY)
    # A text that many rows share is stored once, so the stored size can be far too small. Read
    # as dictionaries, the columns can be measured without a copy of that text for every row.
    paths = {chunk.path_in_schema for chunk in chunks}
    paths -= {c.path_in_schema for c in chunks if any("DELTA" in name for name in c.encodings)}
    table, size = pq.ParquetFile(stream, read_dictionary=sorted(paths)), 0
    for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
        size += sum(map(_unpacked_size, batch.columns))
        check_size(file.path, size, MAX_BYTES, _REMEDY)


def _unpacked_size(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        lengths = pc.binary_length(array.dictionary.cast(pa.large_binary()))
        return pc.sum(lengths.take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_unpacked_size, array.flatten()))
    if pa.types.is_nested(array.type):
        return _unpacked_size(array.values)
    return array.nbytes
