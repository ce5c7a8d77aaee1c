"""Reads tables as cells. Every fault of the input is raised as a BadTable that names the file."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from monitor.cells import Cells, WindowKey
from monitor.errors import some
from monitor.tables.annotations import Annotations
from monitor.tables.convert import Batch, Converter, Unreadable
from monitor.tables.formats import open_table, reading
from monitor.tables.layout import WITH_UNITS, Layout, lay_out
from monitor.tables.raw import RawTable, in_memory
from monitor.tables.roles import rows_by_key, window_keys
from monitor.tables.sampling import sample_wells
from monitor.tables.settings import BadTable, ColumnSettings

log = logging.getLogger(__name__)


def read_cells(path: Path, settings: ColumnSettings, features: Sequence[str] | None = None) -> Iterator[Batch]:
    """Streams a file or a CellProfiler folder, in order. A file that is cut off raises when its end is reached.

    With `features`, the cells have exactly those. Without, they have every column that is or may be a measurement.
    """
    annotations = Annotations(settings)
    with reading(path):
        source = open_table(Path(path), settings.encoding)
        yield from Converter(_with_features(source, settings, features, keep_empty=True), annotations).read(source)


def last_rows(path: Path, settings: ColumnSettings, features: Sequence[str] | None = None) -> dict[WindowKey, int]:
    """The last data row of each window key, so that a well is complete once `Batch.end` is past it.

    A quick pass over only the columns that make the keys. It reads to the end, so it finds a cut-off file.
    """
    last: dict[WindowKey, int] = {}
    with reading(path):
        source = open_table(Path(path), settings.encoding)
        for batch in Converter.of_keys(lay_out(source, settings, features)).read(source):
            last |= {key: int(batch.rows[rows[-1]]) for key, rows in rows_by_key(batch.cells).items()}
    return last


def read_reference(paths: Sequence[Path], settings: ColumnSettings) -> Cells:
    """The cells of all files, with the first file's features. Of a very large reference, a sample of whole wells.

    A few rows that cannot be read are left out with a warning. More than that is an error.
    """
    annotations = Annotations(settings, with_labels=True)

    def parts() -> Iterator[Cells]:
        features = None
        for path in paths:
            with reading(path):
                source = open_table(Path(path), settings.encoding)
                layout = _with_features(source, settings, features)
                features = list(layout.features)
                if units := [name for name, reason in layout.metadata.items() if reason == WITH_UNITS]:
                    log.warning("%s: %s hold %s, and are not features", path, some(units), WITH_UNITS)
                yield from _mostly_readable(Converter(layout, annotations).read(source), str(path))

    cells = sample_wells(parts())
    if cells is None:
        raise BadTable(f"{some([str(path) for path in paths])}: there are no cells; give a table with a row for each")
    _check_labels(cells, settings)
    return cells


def to_cells(table: Any, settings: ColumnSettings, features: Sequence[str] | None = None) -> Cells:
    """One cell for each row of an Arrow table or a data frame. A row that cannot be read is an error."""
    annotations = Annotations(settings, with_labels=features is None)
    try:
        source = in_memory(_record_batch(table))
        layout = _with_features(source, settings, features)
        batch = Converter(layout, annotations).convert(
            next(source.read([*layout.features.values()], [*layout.metadata]))
        )
    except BadTable as error:
        raise BadTable(f"the table: {error}") from None
    if batch.rejected:
        row, reason = batch.rejected[0]
        raise BadTable(f"the table, at position {row}: {reason}; correct the row or leave it out")
    if features is None:
        _check_labels(batch.cells, settings)
    return batch.cells


@dataclass(frozen=True)
class Inspection:
    layout: Layout
    n_cells: int = 0
    n_wells: int = 0
    n_labelled: int = 0
    n_controls: int = 0
    n_rejected: int = 0
    first_rejected: tuple[Unreadable, ...] = ()


def inspect(path: Path, settings: ColumnSettings) -> Inspection:
    """How a file would be read as a reference. Reads all of it."""
    annotations = Annotations(settings, with_labels=True)
    wells = set()
    with reading(path):
        source = open_table(Path(path), settings.encoding)
        seen = Inspection(lay_out(source, settings))
        for batch in Converter(seen.layout, annotations).read(source):
            cells = batch.cells
            wells |= {(key.feed, key.plate, key.well) for key in window_keys(cells)[0] if key.well}
            seen = replace(
                seen,
                n_cells=seen.n_cells + len(cells),
                n_wells=len(wells),
                n_labelled=seen.n_labelled + _n_labelled(cells),
                n_controls=seen.n_controls + (cells.roles["control"].true_count if "control" in cells.roles else 0),
                n_rejected=seen.n_rejected + len(batch.rejected),
                first_rejected=(*seen.first_rejected, *batch.rejected)[:5],
            )
    return seen


def _with_features(
    source: RawTable, settings: ColumnSettings, features: Sequence[str] | None, keep_empty: bool = False
) -> Layout:
    layout = lay_out(source, settings, features, keep_empty)
    if features is None and not layout.features:
        if not source.names or not any(len(chunk.table) for chunk in source.read([], source.names[:1])):
            raise BadTable("it has no rows; give a table with a row for each cell")
        fix = "`inspect` shows how each column is read, and columns.features overrules it"
        raise BadTable(f"it has no numeric column with measurements of cells; {fix}")
    return layout


def _mostly_readable(batches: Iterable[Batch], name: str) -> Iterator[Cells]:
    """Leaving out many rows would bias a reference, for they are seldom a random few."""
    first, n_rejected, n_rows = None, 0, 0
    for batch in batches:
        first = first or next(iter(batch.rejected), None)
        n_rejected, n_rows = n_rejected + len(batch.rejected), batch.end
        yield batch.cells
    if first:
        problem = f"{n_rejected:,} of {n_rows:,} rows cannot be read (row {first.at + 1}: {first.reason})"
        if n_rejected > max(5, 0.01 * n_rows):
            raise BadTable(f"{problem}; correct them, or list the column in columns.drop")
        log.warning("%s: %s, and are left out", name, problem)


def _n_labelled(cells: Cells) -> int:
    return len(cells) - cells.roles["label"].null_count if "label" in cells.roles else 0


def _check_labels(cells: Cells, settings: ColumnSettings) -> None:
    if settings.label_file and not _n_labelled(cells):
        fix = "give it the reference's own plate, well, image and object columns"
        raise BadTable(f"{settings.label_file}: it names no cell of the reference; {fix}")
    if settings.label and "label" not in cells.roles:
        raise BadTable(f"the reference has no column {settings.label!r}; correct columns.label")


def _record_batch(table: Any) -> pa.RecordBatch:
    if isinstance(table, pa.RecordBatch):
        return table
    if hasattr(table, "iloc"):  # pandas, whose columns may share a name or mix numbers with text
        return pa.record_batch([_from_series(series) for _, series in table.items()], [str(name) for name in table])
    table = table if isinstance(table, pa.Table) else pa.table(table)
    batches = table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def _from_series(series: Any) -> pa.Array:
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        column = pa.array(series.astype("string"))
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
