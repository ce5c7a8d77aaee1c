"""One spelling for values, however a source typed them."""

import re
import unicodedata
from string import ascii_uppercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.arrays import Ints

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL"]
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)$"
_ROWS = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]  # of a 1536-well plate
_N_COLUMNS = 48


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_number(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_number(kind.value_type)
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_scalar(kind: pa.DataType) -> bool:
    return is_text(kind) or is_number(kind) or pa.types.is_temporal(kind) or kind in (pa.bool_(), pa.null())


def plain(column: pa.Array) -> pa.Array:
    """The column as integers, floats, booleans or else text: types that any two sources can be joined in."""
    kind = column.type
    if pa.types.is_integer(kind) or kind in (pa.string(), pa.float64(), pa.float32(), pa.bool_()):
        return column
    return column.cast(pa.string()) if is_scalar(kind) else pa.nulls(len(column), pa.string())


def trimmed(column: pa.Array) -> pa.Array:
    """Text without spaces around it, and null for every spelling of a missing value."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def as_text(column: pa.Array) -> pa.Array:
    """Names, in which the number 3, the number 3.0 and the text `3.0` are all `3`, and `003` stays as it is."""
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    coded = column.dictionary_encode()
    return pa.array(map(_spell_name, coded.dictionary.cast(pa.string()).to_pylist()), pa.string()).take(coded.indices)


def _spell_name(text: str | None) -> str | None:
    if text is None or (text := text.strip()) in MISSING:
        return None
    if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal():
        return text[:-2]
    return unicodedata.normalize("NFC", text)  # macOS writes an accent as a character of its own


def as_numbers(column: pa.Array) -> tuple[pa.Array, dict[int, str]]:
    """The column as float64, and by row the text that is neither a number nor a missing value."""
    if is_number(column.type) or column.type == pa.bool_():
        return column.cast(pa.float64(), safe=False), {}
    try:
        return column.cast(pa.string()).cast(pa.float64()), {}
    except pa.ArrowInvalid:
        text = pc.replace_substring(trimmed(column), "\N{MINUS SIGN}", "-")
    valid = pc.match_substring_regex(text, _NUMBER)
    stray = pc.indices_nonzero(pc.invert(valid))
    numbers = pc.if_else(valid, text, None).cast(pa.float64())
    return numbers, dict(zip(stray.to_pylist(), text.take(stray).to_pylist(), strict=True))


def spell_well(name: str) -> str:
    """One spelling for a place on a plate. Any other name stays as it is.

    >>> [spell_well(name) for name in ["A1", "a01", "C - 3", "r02c11", "W0001", "P1:A01", "001", "s1"]]
    ['A01', 'A01', 'C03', 'B11', 'W0001', 'P1:A01', '001', 's1']
    """
    match = re.fullmatch(r"([A-Z]|A[A-F]|[a-p]) ?[-\u2013]? ?(\d\d?)", name) or re.fullmatch(r"r(\d\d)c(\d\d)", name)
    return (match and well_at(*match.groups())) or name


def well_at(row: str | None, column: str | None) -> str | None:
    """The well in a row (a letter, or a number from 1) and a column, if a plate has such a place."""
    if not row or not column or not re.fullmatch(r"\d{1,3}", column) or not 1 <= int(column) <= _N_COLUMNS:
        return None
    if re.fullmatch(r"\d{1,3}", row) and 1 <= int(row) <= len(_ROWS):
        row = _ROWS[int(row) - 1]
    return f"{row.upper()}{int(column):02}" if row.upper() in _ROWS else None


def distinct(columns: list[pa.Array]) -> tuple[list[tuple[str | None, ...]], Ints]:
    """The distinct rows of text columns in order of first appearance, and each row's index among them."""
    index = np.zeros(len(columns[0]), np.int64)
    if len(index) == 1:
        return [tuple(column[0].as_py() for column in columns)], index
    for column in columns:
        coded = column.dictionary_encode(null_encoding="encode")
        if len(coded.dictionary) > 1:
            pairs = index * len(coded.dictionary) + coded.indices.to_numpy()
            index = pa.array(pairs).dictionary_encode().indices.to_numpy().astype(np.int64)
    first = np.flatnonzero(np.diff(np.maximum.accumulate(index), prepend=-1))
    return list(zip(*(column.take(first).to_pylist() for column in columns), strict=True)), index
