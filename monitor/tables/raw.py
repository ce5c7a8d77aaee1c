"""A table of any format, as named columns that can be read a chunk at a time."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from monitor.tables.settings import MAX_COLUMNS, BadTable

_CHUNK_VALUES = 2**23
_CHUNK_ROWS = 2**16
_WHOLE_GROUP_ROWS = 2**19
"""Streaming holds about 3 MB for each column of a Parquet file. A row group of up to this size takes no more whole."""


class RawRows(NamedTuple):
    table: pa.RecordBatch
    faults: Mapping[int, str] = {}
    """Why some rows of the table could not be read."""


@dataclass(frozen=True)
class RawTable:
    names: Sequence[str]
    read: Callable[[Sequence[str], Sequence[str]], Iterator[RawRows]]
    """`read(measurements, others)` yields those columns in that order, from the first row on. It may give text for
    a measurement. Row numbers do not depend on which columns are asked for."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Parts of the input that are not among the columns, each with the reason."""


def column_names(header: Sequence[str]) -> list[str]:
    """Trims names, and gives blank and repeated ones a name of their own.

    >>> column_names([" ", "Area ", "Area"])
    ['Unnamed: 0', 'Area', 'Area (2)']
    """
    if len(header) > MAX_COLUMNS:
        raise BadTable(f"it has {len(header):,} columns, over the limit of {MAX_COLUMNS:,}; export fewer")
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for place, written in enumerate(header):
        name = base = unicodedata.normalize("NFC", written.strip()) or f"Unnamed: {place}"
        while name in names:
            copies[base] += 1
            name = f"{base} ({copies[base] + 1})"
        names[name] = None
    return list(names)


def in_memory(table: pa.RecordBatch) -> RawTable:
    names = column_names(table.schema.names)
    places = {name: place for place, name in enumerate(names)}

    def read(measurements: Sequence[str], others: Sequence[str]) -> Iterator[RawRows]:
        yield RawRows(table.select([places[name] for name in (*measurements, *others)]))

    return RawTable(names, read)


def parquet(path: Path) -> RawTable:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    written = metadata.schema.to_arrow_schema().names
    names = column_names(written)
    places = {name: place for place, name in enumerate(names)}
    by_name = len(set(written)) == len(written)
    largest_group = max((metadata.row_group(n).num_rows for n in range(metadata.num_row_groups)), default=0)

    def read(measurements: Sequence[str], others: Sequence[str]) -> Iterator[RawRows]:
        wanted = [places[name] for name in (*measurements, *others)]
        columns = [written[place] for place in wanted] if by_name else None
        n_rows = min(_CHUNK_ROWS, _CHUNK_VALUES // max(len(wanted), 1))
        with pq.ParquetFile(path, metadata=metadata, pre_buffer=False, buffer_size=2**16) as file:
            if columns and n_rows < largest_group <= _WHOLE_GROUP_ROWS:
                for group in range(metadata.num_row_groups):
                    yield from _read_group(file, group, columns, n_rows)
            else:
                for table in file.iter_batches(n_rows, columns=columns, use_threads=False):
                    yield RawRows(table.select(columns or wanted))

    return RawTable(names, read)


def _read_group(file: Any, group: int, names: list[str], n_rows: int) -> Iterator[RawRows]:
    """A column at a time, so that its pages are decoded while they are in the cache."""
    columns = [file.read_row_group(group, [name], use_threads=False)[name] for name in names]
    yield from map(RawRows, pa.table(columns, names).to_batches(n_rows))
