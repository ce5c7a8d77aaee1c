"""Text tables, streamed a block of rows at a time."""

import csv
import gzip
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from monitor.tables.headers import HEAD_LINES, TextFormat, find_format
from monitor.tables.raw import RawRows, RawTable
from monitor.tables.settings import BadTable
from monitor.tables.values import MISSING

_BLOCK = 2**23  # characters; also the longest line
_WITH_COMMA = r"^\s*([+\x{2212}-]?\d*),(\d+(?:[eE][+-]?\d+)?)\s*$"
_SUMMARIES = {"total", "totals", "sum", "average", "mean", "sd", "min", "max"}


def delimited(path: Path, encoding: str) -> RawTable:
    def open_text() -> TextIO:
        return (
            gzip.open(path, "rt", encoding=encoding) if path.suffix.lower() == ".gz" else path.open(encoding=encoding)
        )

    with open_text() as file:
        form = find_format(list(islice(iter(lambda: file.readline(_BLOCK), ""), HEAD_LINES)))

    def read(measurements: Sequence[str], others: Sequence[str]) -> Iterator[RawRows]:
        types = dict.fromkeys(measurements, pa.float64()) | dict.fromkeys(others, pa.string())
        written = {name: kind for name, kind in types.items() if name not in form.constants}
        with open_text() as file:
            for _ in range(form.n_lines):
                file.readline()
            for block in _blocks(file):
                table, faults = _parse_regular(block, form, written) or _parse_irregular(block, form, written)
                if len(block) < _BLOCK:
                    summary = range(len(table))[len(table) - _n_summary_rows(block, form.separator) :]
                    faults = {**faults, **dict.fromkeys(summary, "it is a summary row, not a cell")}
                if form.decimal_comma:
                    table = pa.record_batch([_with_points(column) for column in table.columns], table.schema.names)
                for name, value in form.constants.items():
                    table = table.append_column(name, pa.repeat(value, len(table)))
                yield RawRows(table.select(list(types)), faults)

    return RawTable([*form.names, *form.constants], read)


def _n_summary_rows(block: str, separator: str) -> int:
    """Counts the closing rows that start with words such as Total or Mean, as spreadsheets and ImageJ add them."""
    lines = block.rstrip(f'\n" {separator}').rsplit("\n", len(_SUMMARIES) + 1)[::-1]
    starts = ({field.strip('" :').lower() for field in line.split(separator, 2)[:2]} & _SUMMARIES for line in lines)
    found = list(takewhile(bool, starts))
    return len(found) if len(found) == len(set().union(*found)) else 0  # a word that repeats is a name: the gene MAX


def _with_points(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, _WITH_COMMA, r"\1.\2") if column.type == pa.string() else column


def _blocks(file: TextIO) -> Iterator[str]:
    """Whole rows, of which a quoted field may span some lines."""
    while block := file.read(_BLOCK):
        lines = [block, file.readline(_BLOCK)]
        if len(lines[-1]) == _BLOCK:
            raise BadTable(f"a line is longer than the limit of {_BLOCK:,} characters; is it a table?")
        quotes = sum(line.count('"') for line in lines if '"' in line)
        while quotes % 2 and len(lines) < 100:
            lines.append(file.readline(_BLOCK))
            quotes += lines[-1].count('"')
        yield "".join(lines)


def _parse_regular(block: str, form: TextFormat, types: dict[str, pa.DataType]) -> RawRows | None:
    """The fast way. Gives None unless every line is a whole row of cells, with numbers where they belong."""
    odd_line = f'[{form.separator}" ]+\n|#|"?{re.escape(form.header[0])}"?[{form.separator}]"?'
    odd_line += re.escape("".join(form.header[1:2]))
    if not block.endswith("\n") or re.match(odd_line, block) or re.search(f"\n(?:{odd_line})", block):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.scalar(block).as_buffer()),
            pyarrow.csv.ReadOptions(column_names=form.names, block_size=_BLOCK // pa.cpu_count() + 2**20),
            pyarrow.csv.ParseOptions(delimiter=form.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types) or form.names[:1],
                null_values=MISSING,
                decimal_point="," if form.decimal_comma else ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    return RawRows(pa.concat_batches(table.to_batches())) if len(table) else None


def _parse_irregular(block: str, form: TextFormat, types: dict[str, pa.DataType]) -> RawRows:
    """Reads row by row, as text. Skips empty rows, comments and repeats of the header."""
    width = len(form.names)
    named = max(place for place, name in enumerate(form.header) if name.strip()) + 1
    places = {name: place for place, name in enumerate(form.names)}
    measurements = [name for name, kind in types.items() if kind == pa.float64()]
    rows: list[list[str]] = []
    faults = {}
    for row in csv.reader(io.StringIO(block), delimiter=form.separator, strict=True):
        if row == form.header or not any(map(str.strip, row)) or (row[0].startswith("#") and len(row) < named):
            continue
        if len(row) < named or any(map(str.strip, row[width:])):
            faults[len(rows)] = f"it has {len(row)} fields, but the header has {width}"
            row = []
        row += [""] * (width - len(row))
        for name in measurements if form.decimal_comma else ():
            if "." in (value := row[places[name]]):
                faults[len(rows)] = f"{name} holds {value[:40]!r}, but the file's decimal mark is a comma"
        rows.append(row)
    if rows and not any(rows[-1]) and not block.endswith("\n"):
        raise BadTable("its last row is cut off; copy or export the file again")
    columns = list(zip(*rows, strict=False)) or [()] * width
    names = list(types) or form.names[:1]
    return RawRows(pa.record_batch([pa.array(columns[places[name]], pa.string()) for name in names], names), faults)
