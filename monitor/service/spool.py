"""Keeps unjudged windows in the store. One that opens and is judged between two commits never reaches the disk."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
from msgspec import Struct

from monitor.arrays import Floats
from monitor.cells import Cells
from monitor.config import WindowSettings
from monitor.detection.model import Model
from monitor.service.windows import Bookmark, Piece, Windower
from monitor.state.codec import encode
from monitor.state.store import LOCAL, Changes, Store
from monitor.tables.ipc import write_ipc

BOOKMARK, _CELLS = "bookmark", LOCAL + "cells/"


class _Saved(Struct):
    window: str
    x: Floats
    roles: bytes


class Spool:
    """Makes the windower as it was at the last commit, and says what has changed in it since."""

    def __init__(self, store: Store, settings: WindowSettings, model: Model) -> None:
        bookmark = store.get(BOOKMARK, Bookmark) or Bookmark()
        self.windower = Windower(settings, model.window_size, bookmark)
        self._bookmark = encode(bookmark)
        self._keys: dict[str, list[str]] = defaultdict(list)
        self._serial = 0
        by_id = {pending.span.id: pending for pending in self.windower.pending()}
        for serial, saved in store.items(_CELLS, _Saved):
            roles = pa.ipc.open_stream(saved.roles).read_all()
            cells = Cells(model.features, saved.x, {name: roles[name].combine_chunks() for name in roles.column_names})
            self.windower.attach(by_id[saved.window], Piece(cells, "", np.empty(0, int)))
            self._keys[saved.window].append(_CELLS + serial)
            self._serial = int(serial) + 1
        self._n_saved = {window: len(pending.pieces) for window, pending in by_id.items()}

    def changes(self) -> Changes:
        """These must be stored, or the spool dropped."""
        pieces = {pending.span.id: pending.pieces for pending in self.windower.pending()}
        changes: Changes = {key: None for window in self._keys.keys() - pieces.keys() for key in self._keys.pop(window)}
        for window, held in pieces.items():
            if fresh := held[self._n_saved.get(window, 0) :]:
                key, self._serial = f"{_CELLS}{self._serial:012}", self._serial + 1
                changes[key] = _pack(window, Cells.concat([piece.cells for piece in fresh]))
                self._keys[window].append(key)
        self._n_saved = {window: len(held) for window, held in pieces.items()}
        if (bookmark := encode(self.windower.bookmark())) != self._bookmark:
            changes[BOOKMARK] = self._bookmark = bookmark
        return changes


def _pack(window: str, cells: Cells) -> bytes:
    return encode(_Saved(window, cells.x, write_ipc(pa.record_batch(cells.roles))))
