"""Decides, once for a table, which columns are features, which are metadata, and which play a role."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from monitor.errors import some
from monitor.tables.names import ROLES, recognise
from monitor.tables.raw import RawTable
from monitor.tables.settings import MAX_FEATURES, BadTable, ColumnSettings
from monitor.tables.values import is_number, is_scalar, trimmed

Content = Literal["numbers", "units", "text", "empty", "nested"]
KEY_ROLES = ("feed", "plate", "well", "timepoint")

_COPY, _UNNAMED = re.compile(r"(.+) \(\d+\)"), re.compile(r"Unnamed: [1-9]\d*")
_ENOUGH_VALUES = 200
# Looser than a number, so that 1,234.5 gets its row rejected by name instead of turning a measurement into text.
# Zero-padded digits are a code.
_LIKE_A_NUMBER = r"(?i)^[(+\x{2212}-]?(((0|[1-9][\d\pZ,.']*)([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)[)-]?$"
_WITH_UNIT = r"^[+-]?\d+[.,]\d+\pZ?[^\d\pZ]{1,4}\d?$"
WITH_UNITS = "numbers with a unit in each field"


@dataclass(frozen=True)
class Layout:
    features: dict[str, str]
    """The column of each feature. The two names differ at most in letter case."""
    metadata: dict[str, str]
    """Why each of these columns is not a feature."""
    dropped: dict[str, str]
    roles: dict[str, str]
    """The column of each role in `names.ROLES`. All of them are metadata."""


def lay_out(
    source: RawTable, settings: ColumnSettings, features: Sequence[str] | None = None, keep_empty: bool = False
) -> Layout:
    """With `features`, exactly those are the features. Else they are found, which reads the start of the table.

    A column without any value is no feature, unless `keep_empty` lets it pass as a measurement that is missing.
    """
    dropped = dict.fromkeys(_select(settings.drop, source.names), "listed in columns.drop")
    names = [name for name in source.names if name not in dropped]
    roles, reasons = map(dict, recognise(tuple(names)))
    for name in names:
        if (copy := _COPY.fullmatch(name)) and copy[1] in reasons:
            dropped[name] = "repeats an earlier column"
        elif _UNNAMED.fullmatch(name):
            dropped[name] = "has no name"

    if features is None:
        chosen = {name: name for name in _select(settings.features + settings.extra_features, names)}
        if unmatched := [p for p in settings.features + settings.extra_features if not _select([p], names)]:
            raise BadTable(f"no column matches {some(unmatched)}; correct the features under `columns`")
    else:
        chosen = _match(features, names)
    overruled = _overruled_roles(settings, names, strict=features is None)
    reasons |= {name: f"named in columns.{role}" for role, name in overruled.items() if name}
    listed = dict.fromkeys(_select(settings.metadata, names), "listed in columns.metadata")
    if features is None:
        chosen = {name: name for name in chosen if name not in listed and name not in overruled.values()}
    taken = set(chosen.values())
    reasons = {name: reason for name, reason in (reasons | listed).items() if name not in taken}
    roles = {role: name for role, name in roles.items() if name not in taken and name not in overruled.values()}
    if "well" in overruled:
        roles = {role: name for role, name in roles.items() if role not in ("row", "column", "sample")}
    roles = {role: name for role, name in (roles | overruled).items() if name}

    searching = features is None and not settings.features
    unknown = [name for name in names if name not in taken and name not in reasons and name not in dropped]
    for name, content in _survey(source, unknown, to_the_end=searching).items():
        if content in ("text", "units"):
            reasons[name] = "text" if content == "text" else WITH_UNITS
        elif content == "nested":
            dropped[name] = "neither numbers nor text"
        elif not searching:
            dropped[name] = "not among the features"
        elif content == "numbers" or keep_empty:
            chosen[name] = name
        else:
            dropped[name] = "empty"
    if features is None:
        chosen = {name: name for name in names if name in chosen}
    if len(chosen) > MAX_FEATURES:
        limit = f"{len(chosen):,} features, over the limit of {MAX_FEATURES:,}"
        raise BadTable(f"it has {limit}; choose some with columns.features or columns.drop")
    dropped = {name: reason for name, reason in dropped.items() if name not in taken}
    metadata = {name: reasons[name] for name in names if name in reasons and name not in dropped}
    roles = {role: name for role, name in roles.items() if name in metadata}
    return Layout(chosen, metadata, dropped | dict(source.skipped), roles)


def _select(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """Only `*` is special, for real names hold brackets and question marks."""
    wanted = re.compile("|".join(".*".join(map(re.escape, p.split("*"))) for p in patterns), re.IGNORECASE)
    return [name for name in names if wanted.fullmatch(name)]


def _find(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Matches by name, and else ignoring letter case where that leaves no doubt."""
    exact = set(wanted) & set(names)
    spare = [name for name in names if name not in exact]
    rivals = Counter(name.casefold() for name in [*spare, *(name for name in wanted if name not in exact)])
    folded = {name.casefold(): name for name in spare if rivals[name.casefold()] == 2}
    return {
        name: name if name in exact else folded[name.casefold()]
        for name in wanted
        if name in exact or name.casefold() in folded
    }


def _match(features: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    found = _find(features, names)
    if missing := [feature for feature in features if feature not in found]:
        count = f"{len(missing)} of the {len(features)} features"
        raise BadTable(f"it lacks {count}: {some(missing)}; measure the same features as in the reference")
    return found


def _overruled_roles(settings: ColumnSettings, names: Sequence[str], strict: bool) -> dict[str, str]:
    """A feed may lack the reference's labels, but never a column that its windows are made by."""
    overruled = {}
    for role in ROLES:
        if (wanted := getattr(settings, role, None)) is not None:
            overruled[role] = _find([wanted], names).get(wanted, "")
            if wanted and not overruled[role] and (role in KEY_ROLES or (strict and role != "label")):
                raise BadTable(f"it has no column {wanted!r}; correct columns.{role}")
    return overruled


def _survey(source: RawTable, names: Sequence[str], to_the_end: bool) -> dict[str, Content]:
    """What each column mostly holds, by its first values. Columns that start empty may be followed to the end."""
    found: dict[str, Content] = dict.fromkeys(names, "empty")
    pending = list(names)
    for chunk in source.read([], pending) if pending else ():
        found |= dict(zip(pending, map(_content, chunk.table.columns), strict=True))
        break
    pending = [name for name in names if found[name] == "empty"]
    for chunk in source.read([], pending) if pending and to_the_end else ():
        columns = zip(pending, chunk.table.columns, strict=True)
        found |= {name: _content(column) for name, column in columns if found[name] == "empty"}
        if "empty" not in found.values():
            break
    return found


def _content(column: pa.Array) -> Content:
    if not is_scalar(column.type):
        return "nested"
    if is_number(column.type):
        nothing = pc.all(pc.is_null(column, nan_is_null=True), min_count=0).as_py()
        return "empty" if nothing else "numbers"
    values = trimmed(column[:_ENOUGH_VALUES]).drop_null()
    if len(values) < _ENOUGH_VALUES // 2:
        values = trimmed(column).drop_null()[:_ENOUGH_VALUES]
    if not len(values):
        return "empty"
    if pc.match_substring_regex(values, _LIKE_A_NUMBER).true_count * 2 >= len(values):
        return "numbers"
    return "units" if pc.match_substring_regex(values, _WITH_UNIT).true_count * 2 >= len(values) else "text"
