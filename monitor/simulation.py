"""A simulated screen, for the demo, the tests and the benchmarks. No cell here was ever under a microscope."""

from collections.abc import Mapping
from itertools import cycle, islice, product

import numpy as np
import pyarrow as pa

from monitor.arrays import Floats

KNOWN = {"interphase": 0.55, "s-phase": 0.22, "prometaphase": 0.12, "metaphase": 0.07, "anaphase": 0.04}
UNKNOWN = ("apoptotic", "polylobed", "binuclear")
WELLS = [f"{row}{column:02}" for row, column in product("ABCDEFGH", range(1, 13))]
_MEASURES = ["_".join(p) for p in product(("Intensity", "Texture", "Granularity"), ("DNA", "Tubulin", "Actin", "ER"))]
_N_FACTORS = 12


class Screen:
    """Cells of five known and three unknown kinds, whose wells and plates each differ a little.

    >>> screen = Screen(seed=0)
    >>> screen.reference(n_wells=4, n_cells=100).num_rows
    400
    >>> screen.well("P2", "A01", 200, new={"apoptotic": 0.1})["Metadata_Truth"].to_pylist().count("apoptotic")
    20
    """

    def __init__(self, seed: int = 0, n_features: int = 24, well_sd: float = 0.1, plate_sd: float = 0.1) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._well_sd, self._plate_sd = well_sd, plate_sd
        self._kinds = np.array([*KNOWN, *UNKNOWN])
        self._centres = np.linalg.qr(rng.normal(size=(_N_FACTORS, len(self._kinds))))[0].T * 4.5
        self._loadings = rng.normal(size=(_N_FACTORS, n_features)).astype(np.float32) / _N_FACTORS**0.5
        self._plates: dict[str, Floats] = {}
        names = islice(cycle(_MEASURES), n_features)
        self.features = [f"{name}_{i // len(_MEASURES) + 1}" for i, name in enumerate(names)]

    def well(
        self, plate: str, well: str, n_cells: int = 400, new: Mapping[str, float] | None = None, treatment: str = "DMSO"
    ) -> pa.Table:
        """One well. `new` gives the exact share of some kinds, and the known kinds share the rest."""
        rng = self._rng
        given = [kind for kind, share in (new or {}).items() for _ in range(round(share * n_cells))]
        mix = np.array([*KNOWN.values()]) * np.exp(rng.normal(0, 0.15, len(KNOWN)))
        known = rng.choice(len(KNOWN), n_cells - len(given), p=mix / mix.sum())
        kinds = rng.permutation(np.concatenate([known, [self._kinds.tolist().index(k) for k in given]]).astype(int))
        if plate not in self._plates:
            self._plates[plate] = rng.normal(0, self._plate_sd, _N_FACTORS)
        offset = self._plates[plate] + rng.normal(0, self._well_sd, _N_FACTORS)
        factors = (self._centres[kinds] + offset + rng.normal(size=(n_cells, _N_FACTORS))).astype(np.float32)
        x = 10 + self._loadings.T @ factors.T + 0.4 * rng.standard_normal((len(self.features), n_cells), np.float32)
        metadata = {
            "Metadata_Plate": pa.repeat(plate, n_cells),
            "Metadata_Well": pa.repeat(well, n_cells),
            "Metadata_Treatment": pa.repeat(treatment, n_cells),
            "Metadata_Truth": self._kinds[kinds],
            "ImageNumber": 1 + np.arange(n_cells) * 4 // n_cells,
            "Location_Center_X": rng.uniform(0, 1080, n_cells).round(1),
            "Location_Center_Y": rng.uniform(0, 1080, n_cells).round(1),
        }
        return pa.table(metadata | dict(zip(self.features, x, strict=True)))

    def reference(self, n_wells: int = 24, n_cells: int = 400, n_plates: int = 4, labelled: float = 0.15) -> pa.Table:
        """Untreated wells of several plates, with a label on some of the cells."""
        wells = (self.well(f"R{i % n_plates + 1}", WELLS[i // n_plates % len(WELLS)], n_cells) for i in range(n_wells))
        table = pa.concat_tables(wells).combine_chunks()
        hidden = self._rng.random(table.num_rows) >= labelled
        return table.append_column("label", pa.array(table["Metadata_Truth"].to_numpy(), pa.string(), mask=hidden))
