"""The simulated cells that every contestant gets."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.csv import write_csv

from monitor.arrays import Floats
from monitor.simulation import WELLS, Screen
from tests.support.command import command

_N_REFERENCE_WELLS = 20
_GROUP_ROWS = 100_000


@dataclass(frozen=True)
class Size:
    features: int = 700
    window: int = 1000
    reference: int = 10_000


class Experiment:
    """A reference, and a quiet feed from the same screen."""

    def __init__(self, size: Size) -> None:
        self.size, self._screen = size, Screen(seed=0, n_features=size.features)
        self.features = self._screen.features
        n_wells = max(_N_REFERENCE_WELLS, size.reference // 1000)
        self.reference = self._screen.reference(n_wells, size.reference // n_wells, n_plates=10)

    def wells(self, n_wells: int) -> Iterator[pa.Table]:
        for n in range(n_wells):
            yield self._screen.well(f"P{n // len(WELLS)}", WELLS[n % len(WELLS)], self.size.window)

    def matrix(self, table: pa.Table) -> Floats:
        return np.array([table[name].to_numpy() for name in self.features]).T.copy()


@dataclass
class Workload:
    """The standard size as files, written when they are first needed."""

    scratch: Path
    tables: Path
    n_wells: int
    rounds: int

    @cached_property
    def experiment(self) -> Experiment:
        return Experiment(Size())

    @cached_property
    def reference(self) -> Path:
        pq.write_table(self.experiment.reference, path := self.scratch / "reference.parquet")
        return path

    def feed(self, n_wells: int, suffix: str = "parquet") -> Path:
        path = self.tables / f"{n_wells}-wells.{suffix}"
        if not path.exists():
            self.tables.mkdir(exist_ok=True)
            write = partial(pq.write_table, row_group_size=_GROUP_ROWS) if suffix == "parquet" else write_csv
            write(pa.concat_tables(Experiment(Size()).wells(n_wells)), whole := self.tables / "unfinished")
            whole.rename(path)
        return path

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def new_state(self) -> Path:
        """A state folder that has just been fitted."""
        if not (fitted := self.scratch / "fitted").exists():
            command("fit", self.reference, "--state", fitted)
        return shutil.copytree(fitted, self.new_folder() / "state")
