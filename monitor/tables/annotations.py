"""What is known of cells from outside their own table: a plate map, a label file, and which wells are controls."""

from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from monitor.cells import Cells, Role
from monitor.tables.formats import open_table, reading
from monitor.tables.names import recognise, words
from monitor.tables.roles import read_roles
from monitor.tables.settings import BadTable, ColumnSettings
from monitor.tables.values import as_text, distinct, plain, spell_well

_IDENTITY: tuple[Role, ...] = ("plate", "well", "timepoint", "image", "object")
_YES, _NO = ("true", "yes", "y", "x", "1", "control", "negative"), ("false", "no", "n", "0", "positive")


@dataclass(frozen=True)
class _Lookup:
    """A side table, whose rows are found by some roles of a cell."""

    by: list[Role]
    rows: dict[tuple[str | None, ...], int]
    roles: dict[Role, pa.Array]
    metadata: dict[str, pa.Array]

    def annotate(self, cells: Cells) -> Cells:
        """The side table overrules a role wherever it has a value."""
        absent = pa.nulls(len(cells), pa.string())
        keys, index = distinct([cells.roles.get(role, absent) for role in self.by])
        rows = pa.array([self.rows.get(key) for key in keys], pa.int64()).take(index)
        roles = {role: column.take(rows) for role, column in self.roles.items()}
        roles |= {role: pc.coalesce(roles[role], cells.roles[role]) for role in roles.keys() & cells.roles.keys()}
        added = {name: column.take(rows) for name, column in self.metadata.items() if name not in cells.metadata}
        return replace(cells, roles=cells.roles | roles, metadata=cells.metadata | added)


class Annotations:
    """Reads the side files once, and raises BadTable then if they are wrong. Annotating raises nothing."""

    def __init__(self, settings: ColumnSettings, with_labels: bool = False) -> None:
        self._wells = pa.array([*settings.controls.wells, *map(spell_well, settings.controls.wells)], pa.string())
        self._treatments = pa.array([name.lower() for name in settings.controls.treatments], pa.string())
        self._lookups = []
        if settings.plate_map:
            self._lookups.append(_read(Path(settings.plate_map), settings, ("plate", "well"), ("treatment", "control")))
        if settings.label_file and with_labels:
            self._lookups.append(_read(Path(settings.label_file), settings, _IDENTITY, ("label",)))

    def annotate(self, cells: Cells) -> Cells:
        for lookup in self._lookups:
            cells = lookup.annotate(cells)
        if "control" not in cells.roles and not len(self._wells) and not len(self._treatments):
            return cells
        control = cells.roles.get("control", pa.repeat(False, len(cells))).fill_null(False)
        if "well" in cells.roles:
            control = pc.or_(control, pc.is_in(cells.roles["well"], self._wells))
        if "treatment" in cells.roles:
            control = pc.or_(control, pc.is_in(pc.utf8_lower(cells.roles["treatment"]), self._treatments))
        return replace(cells, roles=cells.roles | {"control": control})


def _read(path: Path, settings: ColumnSettings, identity: tuple[Role, ...], gives: tuple[Role, ...]) -> _Lookup:
    with reading(path):
        source = open_table(path, settings.encoding)
        chunks = list(source.read([], source.names))
        if faults := [fault for chunk in chunks for fault in chunk.faults.values()]:
            raise BadTable(f"a row is broken: {faults[0]}; correct it")
        if not any(len(chunk.table) for chunk in chunks):
            raise BadTable("it has no rows; fill it in, or take it out of the configuration")
        columns = dict(zip(source.names, map(plain, pa.concat_batches([c.table for c in chunks]).columns), strict=True))
        named = dict(recognise(tuple(source.names))[0])
        named |= {role: name for role in (*identity, *gives) if (name := getattr(settings, role, None)) in columns}
        roles = read_roles(named, columns)
        for name, column in columns.items():
            if words(name).removeprefix("metadata ") == "control":
                roles["control"] = _yes_or_no(column)
        by = [role for role in identity if role in roles]
        given = {role: roles[role] for role in gives if role in roles}
        if not given or not by or ("label" not in gives and "well" not in by):
            needs = (
                "`label`, and some of plate, well, image and object"
                if "label" in gives
                else "`well`, and `treatment` or `control`"
            )
            raise BadTable(f"it needs one row an entry, with the columns {needs}")
        rows = _index([roles[role] for role in by], list(given.values()))
        extra = {name: column for name, column in columns.items() if name not in map(named.get, (*by, "row", "column"))}
        return _Lookup(by, rows, given, extra if "label" not in gives else {})


def _index(keys: list[pa.Array], values: list[pa.Array]) -> dict[tuple[str | None, ...], int]:
    """The row of each key. A key may be repeated only to say the same."""
    said = list(zip(*(column.to_pylist() for column in values), strict=True))
    rows: dict[tuple[str | None, ...], int] = {}
    for row, key in enumerate(zip(*(column.to_pylist() for column in keys), strict=True)):
        if any(key) and said[rows.setdefault(key, row)] != said[row]:
            raise BadTable(f"it has rows for {' '.join(map(str, key))} that disagree; keep one")
    return rows


def _yes_or_no(column: pa.Array) -> pa.Array:
    answers = pc.utf8_lower(as_text(column))
    if unclear := set(answers.drop_null().to_pylist()) - {*_YES, *_NO}:
        raise BadTable(f"its control column holds {min(unclear)!r}; write yes for a negative control, and else no")
    return pc.is_in(answers, pa.array(_YES))
