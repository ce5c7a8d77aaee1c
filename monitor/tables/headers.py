"""Works out how a text table is written, from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from monitor.tables.names import words
from monitor.tables.raw import column_names
from monitor.tables.settings import BadTable

HEAD_LINES = 60
_SEPARATORS = "\t;|,"  # a comma comes last because it may be a decimal mark
_PLATE = "Plate Name"
_DECIMAL = re.compile(r"[+-]?\d*[.,]\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class TextFormat:
    separator: str
    header: list[str]
    """The last header row, as written."""
    names: list[str]
    n_lines: int
    """Lines before the first row of data."""
    decimal_comma: bool
    constants: dict[str, str]
    """What the lines above the header say of every row."""


class _Row(NamedTuple):
    end: int
    """The number of lines up to the row's end."""
    fields: list[str]


def find_format(lines: list[str]) -> TextFormat:
    if any("\0" in line for line in lines):
        raise BadTable(
            "it holds NUL bytes, so it is not UTF-8 text; save it as CSV or Parquet, or set columns.encoding"
        )
    if not any(map(str.strip, lines)):
        raise BadTable("it is empty; export the table again")
    start = next((i + 1 for i, line in enumerate(lines) if line.strip(f'{_SEPARATORS}" \n').lower() == "[data]"), 0)
    tables = {separator: rows for separator in _SEPARATORS if (rows := _table(lines[start:], separator))}
    separator = min(tables, key=lambda s: tables[s][0].end, default=",")  # the others split some later row by chance
    header, *rows = tables.get(separator) or _table(lines[start:], separator, least_width=1) or [_Row(0, [])]
    if sum(bool(_DECIMAL.fullmatch(name.strip())) for name in header.fields) * 3 >= len(header.fields):
        raise BadTable("it has no header; put a row of column names above the cells")
    names = header.fields
    if rows and _names_objects(header.fields, rows[0].fields):
        header = rows.pop(0)
        names = [f"{owner.strip()}_{name.strip()}" for owner, name in zip(names, header.fields, strict=True)]
        names = [re.sub("(?i)^image_(?=imagenumber|metadata_)", "", name) for name in names]
    names = column_names(names)
    above = {words(row[0]): row[1] for row in csv.reader(lines[:start], delimiter=separator) if len(row) > 1}
    plate = above.get(words(_PLATE))
    constants = {_PLATE: plate} if plate and _PLATE not in names else {}
    comma = _has_decimal_comma({value.strip() for row in rows[:20] for value in row.fields}, separator)
    return TextFormat(separator, header.fields, names, start + header.end, comma, constants)


def _table(lines: list[str], separator: str, least_width: int = 2) -> list[_Row]:
    """The rows from the header on, or none if this separator does not make a table of the lines."""
    if least_width > 1 and not any(separator in line for line in lines):
        return []
    reader = csv.reader(lines, delimiter=separator)
    try:
        rows = [_Row(reader.line_num, row) for row in reader if any(map(str.strip, row)) and row[0][:2] != "# "]
    except csv.Error:  # the wrong separator leaves a field too long
        return []
    widths = Counter(len(row.fields) for row in rows[-20:])
    width = max(widths, key=lambda n: widths[n] * n**0.5, default=0)  # a few rows of cells outweigh several of title
    first = next((i for i, row in enumerate(rows) if _is_full(row.fields, width)), len(rows))
    table = rows[first:]
    split = len(table) == 1 or any(len(row.fields) >= least_width for row in table[1:])
    return table if width >= least_width and split else []


def _is_full(row: list[str], width: int) -> bool:
    """False for a title, even one that a spreadsheet has padded with empty fields."""
    return len(row) >= width - 1 and sum(bool(value.strip()) for value in row[1:]) * 2 >= width - 1


def _names_objects(first: list[str], second: list[str]) -> bool:
    """Whether the rows are CellProfiler's object names above its measurement names."""
    ids = {"imagenumber", "objectnumber"} & {name.lower().replace(" ", "") for name in second}
    return bool(ids) and len(first) == len(second) and first != second


def _has_decimal_comma(values: set[str], separator: str) -> bool:
    """Values such as 1,234 and 1.234 prove nothing, so without others the separator decides."""
    if separator != ";" and "," not in "".join(values):
        return False
    decimals = [value for value in values if _DECIMAL.fullmatch(value)]
    telling = [value for value in decimals if not _MAYBE_THOUSANDS.fullmatch(value)]
    return sum("," in value for value in telling) * 2 > len(telling) if telling else separator == ";"
