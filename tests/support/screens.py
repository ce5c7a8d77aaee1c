"""Simulated feeds whose truth is known, for the tests and benchmarks of the service."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from monitor.simulation import WELLS
from monitor.tables.files import to_cells
from monitor.tables.publishing import encode_cells, end_marker
from monitor.tables.roles import window_keys
from monitor.tables.settings import ColumnSettings

WELL_CELLS = 300


def write(path, *tables):
    pq.write_table(pa.concat_tables(tables), path)
    return path


def reference(screen):
    return screen.reference(n_wells=32, n_cells=WELL_CELLS, n_plates=8)


def plate(screen, name, n_wells, new=None):
    return pa.concat_tables(screen.well(name, well, WELL_CELLS, new) for well in WELLS[:n_wells])


def two_phenotypes(screen, n_wells=12):
    """Five plates: two kinds of new cell arrive, one after the other, between quiet ones."""
    kinds = [None, {"apoptotic": 0.15}, None, {"polylobed": 0.15}, None]
    return pa.concat_tables(plate(screen, f"P{n}", n_wells, new) for n, new in enumerate(kinds, 1))


def interleaved(table, depth, seed=0):
    """The same rows with neighbouring wells mixed: each moves by up to `depth` places."""
    rows = np.arange(table.num_rows)
    return table.take(np.argsort(rows + np.random.default_rng(seed).uniform(0, depth, len(rows))))


def messages(well, most_cells=10_000):
    """A table of one well as `publish` would send it: its cells, and then its end marker."""
    cells = to_cells(well, ColumnSettings())
    (key,), _ = window_keys(cells)
    parts = (cells.take(slice(row, row + most_cells)) for row in range(0, len(cells), most_cells))
    return [*(message for part in parts for message in encode_cells(part, key)), end_marker(cells, key)]


def produce(producer, topic, messages):
    """Returns once Kafka has them."""
    for sent in [producer.send(topic, message.payload, message.key) for message in messages]:
        sent.get(60)
