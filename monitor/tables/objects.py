"""A CellProfiler folder, with a table for each kind of object, as one table with a row for each cell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.arrays import Ints
from monitor.tables.delimited import delimited
from monitor.tables.names import words
from monitor.tables.raw import RawRows, RawTable
from monitor.tables.settings import BadTable
from monitor.tables.values import as_numbers

_IMAGE, _OBJECT = "ImageNumber", "ObjectNumber"
_TABLE = re.compile(r"(?i)([^.].*?)\.(csv|tsv|txt)(\.gz)?")
_PER_IMAGE = re.compile("Metadata_|FileName_")


@dataclass(frozen=True)
class _Part:
    """A table whose rows each belong to the cell that has the same `cell_key` as the row has `own_key`."""

    name: str
    source: RawTable
    columns: dict[str, str]
    """The table's own name for each column of the joined table."""
    cell_key: tuple[str, ...] = (_IMAGE,)
    own_key: tuple[str, ...] = (_IMAGE,)


def object_tables(folder: Path, encoding: str) -> RawTable:
    """Joins by `Parent_*`, image by image, so that no table is ever held whole."""
    tables = _open_all(folder, encoding)
    objects = {name: table for name, table in tables.items() if _OBJECT in table.names}
    if not objects:
        raise BadTable("it is a folder without CellProfiler's object tables; name the files in it instead")
    main = min(objects, key=lambda name: (not name.lower().startswith("cell"), not name.lower().startswith("nuc")))
    cells = objects.pop(main)
    own = {name if _is_shared(name) else f"{main}_{name}": name for name in cells.names}
    parts, skipped = [], {}
    for name, table in objects.items():
        columns = {f"{name}_{column}": column for column in table.names if not _is_shared(column)}
        if table.names == cells.names:
            raise BadTable(f"{main} and {name} are separate tables of cells; name the files instead of their folder")
        if f"Parent_{name}" in cells.names:
            parts.append(_Part(name, table, columns, (_IMAGE, f"Parent_{name}"), (_IMAGE, _OBJECT)))
        elif link := _one_for_each_cell(table, cells, main):
            parts.append(_Part(name, table, columns, *link))
        else:
            skipped[f"{name}_*"] = f"its table does not have one row for each of {main}"
    if image := tables.get("Image"):
        columns = {n if _is_shared(n) else f"Image_{n}": n for n in image.names if _PER_IMAGE.match(n) and n not in own}
        parts.append(_Part("Image", image, columns))
        skipped["Image_*"] = "facts about the image, other than its metadata and file names"

    def read(measurements: Sequence[str], others: Sequence[str]) -> Iterator[RawRows]:
        def pick(source: RawTable, columns: dict[str, str], keys: Sequence[str]) -> Iterator[RawRows]:
            text = dict.fromkeys([*keys, *(columns[name] for name in others if name in columns)])
            return source.read([columns[n] for n in measurements if n in columns and columns[n] not in text], [*text])

        wanted = [*measurements, *others]
        needed = [part for part in parts if not part.columns.keys().isdisjoint(wanted)]
        followers = [_Follower(part, pick(part.source, part.columns, part.own_key)) for part in needed]
        for table, faults in pick(cells, own, [_IMAGE, *(key for part in needed for key in part.cell_key)]):
            if not len(table):
                continue
            joined = [(own, table), *((follower.part.columns, follower.rows_of(table)) for follower in followers)]
            found = {name: rows[names[name]] for names, rows in joined for name in wanted if name in names}
            yield RawRows(pa.record_batch([found[name] for name in wanted], wanted), faults)

    return RawTable([*own, *(name for part in parts for name in part.columns)], read, skipped)


def _open_all(folder: Path, encoding: str) -> dict[str, RawTable]:
    """The tables by object name, which is the file's name without the prefix that CellProfiler gives them all."""
    paths = {match[1]: path for path in sorted(folder.iterdir()) if (match := _TABLE.fullmatch(path.name))}
    prefix = min((stem.removesuffix("Image") for stem in paths if stem.endswith("Image")), key=len, default=None)
    tables = {}
    for stem, path in paths.items():
        name = stem.rpartition("_")[2] if prefix is None else stem.removeprefix(prefix)
        if name in tables:
            raise BadTable(f"it holds several tables of {name}; give each export a folder of its own")
        try:
            table = delimited(path, encoding)
        except BadTable as error:
            raise BadTable(f"{path.name}: {error}") from None
        ids = {column for column in table.names if words(column).replace(" ", "") in ("imagenumber", "objectnumber")}
        if ids - {_IMAGE, _OBJECT}:
            raise BadTable(f"{path.name} must spell its ids {_IMAGE} and {_OBJECT}, as CellProfiler does")
        if _IMAGE in ids:
            tables[name] = table
    return tables


def _is_shared(column: str) -> bool:
    return column in (_IMAGE, _OBJECT) or column.startswith("Metadata_")


def _one_for_each_cell(table: RawTable, cells: RawTable, main: str) -> tuple[tuple[str, str], tuple[str, str]] | None:
    """The keys that join a child such as the cytoplasm. Speckles, of which a cell has any number, have none."""
    links = [(_OBJECT, f"Parent_{main}"), *((name, name) for name in cells.names if name.startswith("Parent_"))]
    for cell_key, own_key in (((_IMAGE, ours), (_IMAGE, theirs)) for ours, theirs in links if theirs in table.names):
        ours, theirs = (
            _keys(next(source.read([], key), RawRows(pa.record_batch({name: [] for name in key}))).table, key)
            for source, key in ((cells, cell_key), (table, own_key))
        )
        last_image = theirs.max(initial=0) >> 32
        covered = np.isin(ours[ours >> 32 <= last_image], theirs)
        if len(np.unique(theirs)) == len(theirs) and covered.sum() > 0.9 * len(covered):
            return cell_key, own_key
    return None


def _keys(table: pa.RecordBatch, columns: Sequence[str]) -> Ints:
    """The image number in the upper half of an integer, and the object number, if any, in the lower."""
    image, *rest = (np.nan_to_num(as_numbers(table[name])[0].to_numpy(False)).astype(np.int64) for name in columns)
    return (image << 32) + sum(rest)


class _Follower:
    """Reads one part alongside the cells, holding only the images that are still needed."""

    def __init__(self, part: _Part, chunks: Iterator[RawRows]) -> None:
        self.part, self._chunks = part, chunks
        self._held: list[pa.RecordBatch] = []
        self._done = self._reached = 0

    def rows_of(self, cells: pa.RecordBatch) -> pa.RecordBatch:
        """The part's row for each cell, or nulls where it has none."""
        wanted = _keys(cells, self.part.cell_key)
        images = wanted[wanted >= 2**32] >> 32
        if (images < self._done).any():
            raise BadTable(f"its tables are not in the order of {_IMAGE}; sort them by it")
        last = int(images.max(initial=self._done))
        while self._reached <= last and (chunk := next(self._chunks, None)):
            if chunk.faults:
                raise BadTable(f"a row of {self.part.name} is broken: {next(iter(chunk.faults.values()))}")
            arrived = _keys(chunk.table, [_IMAGE]) >> 32
            if (np.diff(arrived, prepend=self._reached) < 0).any():
                raise BadTable(f"{self.part.name} is not in the order of {_IMAGE}; sort the tables by it")
            self._held.append(chunk.table)
            self._reached = int(arrived.max(initial=self._reached))
        if not self._held:
            raise BadTable(f"{self.part.name} has no rows; export the tables again")
        if any(table.schema != self._held[0].schema for table in self._held):  # a stray word made one of them text
            self._held = [t.cast(pa.schema([(name, pa.string()) for name in t.schema.names])) for t in self._held]
        held = pa.concat_batches(self._held)
        keys = _keys(held, self.part.own_key)
        self._held, self._done = [held[int(np.searchsorted(keys >> 32, last)) :]], last
        return held.take(pc.index_in(wanted, pa.array(keys)))
