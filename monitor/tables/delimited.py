"""Text tables: finds the header and the separator, then streams the rows."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from monitor.tables.names import words
from monitor.tables.settings import BadTable
from monitor.tables.source import Chunk, Source, column_names
from monitor.tables.values import MISSING

_SEPARATORS = "\t;|,"  # a comma comes last because it may be a decimal mark
_HEAD_LINES = 60
_BLOCK = 2**23  # characters; also the longest line
_PLATE = "Plate Name"
_WITH_POINT = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_WITH_COMMA = re.compile(r"^\s*([+-]?\d*),(\d+(?:[eE][+-]?\d+)?)\s*$")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class _Format:
    separator: str
    header: list[str]
    """The last header row, as written."""
    names: list[str]
    n_lines: int
    """Lines before the first row of data."""
    decimal_comma: bool
    constants: dict[str, str]
    """What the lines above the header say of every row."""


def delimited(path: Path, encoding: str) -> Source:
    def open_text() -> TextIO:
        return (
            gzip.open(path, "rt", encoding=encoding) if path.suffix.lower() == ".gz" else path.open(encoding=encoding)
        )

    with open_text() as file:
        form = _find_format(list(islice(iter(lambda: file.readline(_BLOCK), ""), _HEAD_LINES)))

    def read(measurements: Sequence[str], others: Sequence[str]) -> Iterator[Chunk]:
        types = dict.fromkeys(measurements, pa.float64()) | dict.fromkeys(others, pa.string())
        written = {name: kind for name, kind in types.items() if name not in form.constants}
        with open_text() as file:
            for _ in range(form.n_lines):
                file.readline()
            for block in _blocks(file):
                table, faults = _parse_regular(block, form, written) or _parse_irregular(block, form, written)
                if form.decimal_comma:
                    table = pa.record_batch([_with_points(column) for column in table.columns], table.schema.names)
                for name, value in form.constants.items():
                    table = table.append_column(name, pa.repeat(value, len(table)))
                yield Chunk(table.select(list(types)), faults)

    return Source([*form.names, *form.constants], read)


def _find_format(lines: list[str]) -> _Format:
    if any("\0" in line for line in lines):
        raise BadTable("it is not UTF-8 text or Parquet; save it as one of these, or set columns.encoding")
    start = next((i + 1 for i, line in enumerate(lines) if line.strip(f'{_SEPARATORS}" \n').lower() == "[data]"), 0)
    separator, width = _find_separator(lines[start:])
    reader = csv.reader(lines[start:], delimiter=separator)
    header = next((row for row in reader if _is_full(row, width)), None)
    if header is None or sum(map(_is_decimal, header)) * 3 > len(header):
        raise BadTable("it has no header; put a row of column names above the cells")
    names, n_lines = header, start + reader.line_num
    rows = [next(reader, [])]
    if len(rows[0]) == len(header) and {"imagenumber", "objectnumber"} & set(map(words, rows[0][:2])):
        # CellProfiler's object names, above the measurement names
        names = [f"{owner.strip()}_{name.strip()}" for owner, name in zip(header, rows[0], strict=True)]
        names = [re.sub("(?i)^image_(?=imagenumber|metadata_)", "", name) for name in names]
        header, n_lines = rows.pop(), start + reader.line_num
    names = column_names(names)
    above = {words(row[0]): row[1] for row in csv.reader(lines[:start], delimiter=separator) if len(row) > 1}
    plate = above.get(words(_PLATE))
    constants = {_PLATE: plate} if plate and _PLATE not in names else {}
    values = {value.strip() for row in (*rows, *islice(reader, 20)) for value in row}
    return _Format(separator, header, names, n_lines, _has_decimal_comma(values, separator), constants)


def _find_separator(lines: list[str]) -> tuple[str, int]:
    """The first separator that splits most lines, and the usual number of fields."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    if not lines:
        raise BadTable("it is empty; export the table again")
    for separator in _SEPARATORS:
        if any(separator in line for line in lines):
            widths = Counter(len(row) for row in csv.reader(lines[-20:], delimiter=separator))
            width = max(widths, key=lambda n: (widths[n] * n**0.5, n))  # a few rows outweigh a title's several
            if width > 1 and (widths[width] > 1 or separator == "," or not any("," in line for line in lines)):
                return separator, width
    return ",", 1


def _is_full(row: list[str], width: int) -> bool:
    """False for a title, even one that a spreadsheet has padded with empty fields."""
    filled = [bool(value.strip()) for value in row]
    return len(row) >= width - 1 and any(filled) and sum(filled[1:]) * 2 >= width - 1


def _is_decimal(value: str) -> bool:
    return bool(_WITH_POINT.fullmatch(value.strip().replace(",", ".")))


def _has_decimal_comma(values: set[str], separator: str) -> bool:
    """Values such as 1,234 and 1.234 prove nothing, so without others the separator decides."""
    telling = [value for value in values if not _GROUPED.fullmatch(value) and _is_decimal(value)]
    commas = sum("," in value for value in telling)
    return commas * 2 > len(telling) if telling else separator == ";"


def _with_points(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, _WITH_COMMA.pattern, r"\1.\2") if column.type == pa.string() else column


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


def _parse_regular(block: str, form: _Format, types: dict[str, pa.DataType]) -> Chunk | None:
    """The fast way. Gives None unless every line is a whole row of cells, with numbers where they belong."""
    odd_line = f'[{form.separator}" ]+\n|#|"?{re.escape(form.header[0])}"?[{form.separator}]"?'
    odd_line += re.escape("".join(form.header[1:2]))
    if not block.endswith("\n") or re.match(odd_line, block) or re.search(f"\n(?:{odd_line})", block):
        return None
    data = block.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=form.names, block_size=len(data) + 1, use_threads=False),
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
    return Chunk(pa.concat_batches(table.to_batches())) if len(table) else None


def _parse_irregular(block: str, form: _Format, types: dict[str, pa.DataType]) -> Chunk:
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
    return Chunk(pa.record_batch([pa.array(columns[places[name]], pa.string()) for name in names], names), faults)
