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


def produce(producer, topic, well):
    """Sends a table of one well as `publish` would, and returns the future of its last message."""
    cells = to_cells(well, ColumnSettings())
    (key,), _ = window_keys(cells)
    messages = [*encode_cells(cells, key), end_marker(cells, key)]
    return [producer.send(topic, message.payload, message.key) for message in messages][-1]
