"""A table of any format, as named columns that can be read a chunk at a time."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from monitor.tables.settings import MAX_COLUMNS, BadTable

_CHUNK_VALUES = 2**23
_CHUNK_ROWS = 2**16


class Chunk(NamedTuple):
    table: pa.RecordBatch
    faults: Mapping[int, str] = {}
    """Why some rows of the table could not be read."""


@dataclass(frozen=True)
class Source:
    names: Sequence[str]
    read: Callable[[Sequence[str], Sequence[str]], Iterator[Chunk]]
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


def in_memory(table: pa.RecordBatch) -> Source:
    names = column_names(table.schema.names)
    places = {name: place for place, name in enumerate(names)}

    def read(measurements: Sequence[str], others: Sequence[str]) -> Iterator[Chunk]:
        yield Chunk(table.select([places[name] for name in (*measurements, *others)]))

    return Source(names, read)


def parquet(path: Path) -> Source:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    written = metadata.schema.to_arrow_schema().names
    names = column_names(written)
    places = {name: place for place, name in enumerate(names)}
    by_name = len(set(written)) == len(written)

    def read(measurements: Sequence[str], others: Sequence[str]) -> Iterator[Chunk]:
        wanted = [places[name] for name in (*measurements, *others)]
        columns = [written[place] for place in wanted] if by_name else None
        n_rows = min(_CHUNK_ROWS, _CHUNK_VALUES // max(len(wanted), 1))
        # A small buffer for each column keeps a row group, which may be of any size, from being read whole.
        with pq.ParquetFile(path, metadata=metadata, pre_buffer=False, buffer_size=2**16) as file:
            for table in file.iter_batches(n_rows, columns=columns, use_threads=pa.cpu_count() > 1):
                yield Chunk(table.select(columns or wanted))

    return Source(names, read)
