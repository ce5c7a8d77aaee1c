"""The table that `scan --cells` writes."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pyarrow as pa

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.verdict import Judgement
from monitor.service.source import Chunk
from monitor.service.windows import Pending

Place = tuple[int, int]
"""The number of a file, and a row in it."""


@dataclass
class _Rows:
    """Consecutive rows of a file, the rejected ones included."""

    file: int
    stream: str
    start: int
    stop: int
    metadata: dict[str, pa.Array]
    accepted: Mask
    cluster: Ints
    gamma: Floats
    is_new: Mask


class CellTable:
    """Writes a Parquet row for each input row. The file appears, whole, when the block ends without an error."""

    def __init__(self, path: Path, cluster_ids: Sequence[str]) -> None:
        self._path, self._ids = path, pa.array(cluster_ids, pa.string())
        self._scratch = TemporaryDirectory(prefix=".cells-", dir=path.parent)
        self._parts: list[tuple[Path, pa.Schema]] = []
        self._writer: pa.ipc.RecordBatchStreamWriter | None = None
        self._waiting: deque[_Rows] = deque()
        self._reached: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self._scratch:
            if self._writer:
                self._writer.close()
            if error is None:
                self._join()

    def expect(self, file: int, chunk: Chunk) -> None:
        start, stop = self._reached.get(chunk.stream, 0), chunk.until
        self._reached[chunk.stream] = stop
        accepted = np.zeros(stop - start, bool)
        accepted[chunk.positions - start] = True
        index = pa.array(np.cumsum(accepted) - 1, mask=~accepted)
        metadata = {name: column.take(index) for name, column in chunk.cells.metadata.items()}
        results = np.full(len(index), -1), np.full(len(index), np.nan), np.zeros(len(index), bool)
        self._waiting.append(_Rows(file, chunk.stream, start, stop, metadata, accepted, *results))

    def fill(self, pending: Pending, judgement: Judgement) -> None:
        done = 0
        for piece in pending.pieces:
            rows = next(r for r in self._waiting if r.stream == piece.stream and piece.positions[0] < r.stop)
            to, part = piece.positions - rows.start, slice(done, done + len(piece.positions))
            rows.cluster[to], rows.gamma[to] = judgement.cluster[part], judgement.gamma[part]
            rows.is_new[to] = judgement.is_new[part]
            done = part.stop

    def write_before(self, frontier: Place) -> None:
        while self._waiting and (self._waiting[0].file, self._waiting[0].stop) <= frontier:
            rows = self._waiting.popleft()
            results = {
                "cluster": self._ids.take(pa.array(rows.cluster, mask=rows.cluster < 0)),
                "gamma": pa.array(rows.gamma, mask=np.isnan(rows.gamma)),
                "is_new": pa.array(rows.is_new, mask=~rows.accepted),
            }
            batch = pa.record_batch(
                {f"input_{n}" if n in results else n: c for n, c in rows.metadata.items()} | results
            )
            if not self._writer or self._parts[-1][1] != batch.schema:
                if self._writer:
                    self._writer.close()
                self._parts.append((Path(self._scratch.name, str(len(self._parts))), batch.schema))
                self._writer = pa.ipc.new_stream(self._parts[-1][0], batch.schema)
            self._writer.write_batch(batch)

    def _join(self) -> None:
        """Files may differ in their metadata, so the columns are known only at the end."""
        import pyarrow.parquet as pq

        types: dict[str, set[pa.DataType]] = {}
        for _, part_schema in self._parts:
            for column in part_schema:
                types.setdefault(column.name, set()).update({column.type} - {pa.null()})
        results = {"cluster": pa.string(), "gamma": pa.float64(), "is_new": pa.bool_()}
        metadata = {name: kinds.pop() if len(kinds) == 1 else pa.string() for name, kinds in types.items()}
        schema = pa.schema({name: kind for name, kind in metadata.items() if name not in results} | results)
        whole = Path(self._scratch.name, "whole")
        with pq.ParquetWriter(whole, schema) as writer:
            for part, part_schema in self._parts:
                with pa.OSFile(str(part)) as file:
                    for batch in pa.ipc.open_stream(file):
                        names = part_schema.names
                        columns = [batch[n] if n in names else pa.nulls(len(batch)) for n in schema.names]
                        writer.write_batch(pa.record_batch(columns, schema.names).cast(schema))
        whole.replace(self._path)
