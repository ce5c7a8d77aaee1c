"""What the monitor says of whole streams: how seldom a quiet one alerts, and how soon a rare class does."""

import numpy as np

from benchmarks.data import data_folder
from benchmarks.parts import run_parts
from monitor.detector import Detector
from monitor.simulation import WELLS, Screen
from tests.support.lab import Lab, fitted, real_cells, some_of

TABLE_5 = {50: (20, 15, 12, 9), 100: (20, 18, 18, 8), 150: (20, 20, 19, 9)}
"""Li and Jeremic's detections in 20 tries, for Types 1 to 4, with three classes known."""


def simulated(seed: int, n_wells: int = 10_000) -> str:
    screen = Screen(seed)
    detector = Detector().fit(screen.reference())
    results = [detector.test(screen.well(f"P{i // len(WELLS)}", WELLS[i % len(WELLS)])) for i in range(n_wells)]
    alerts = [alert.kind for result in results for alert in result.alerts if alert.status == "firing"]
    fired, found = np.mean([(result.new_cluster, bool(result.findings)) for result in results], axis=0)
    return (
        f"{n_wells:,} quiet simulated wells: {alerts.count('new_cluster')} new-cluster alerts, {len(alerts)} in all; "
        f"new_cluster in {fired:.1%}, any finding in {found:.1%}"
    )


def quiet(seed: int) -> str:
    """Each table shuffled: up to 8,000 cells are the reference, and the rest pass once."""
    rng, lines = np.random.default_rng(seed), []
    for name in ("hipc", "samusik", "pendigits", "mitocheck", "cycif"):
        x, about = real_cells(data_folder() / f"{name}.parquet")
        reference, rest = np.split(rng.permutation(len(x)), [min(8000, len(x) // 3)])
        lab = Lab(fitted(x[reference], some_of(about["label"].to_numpy()[reference], rng)))
        size = 500 if name == "hipc" else 200
        fired = [lab.see(x[rows]).new_cluster for rows in np.array_split(rest, len(rest) // size)]
        lines.append(f"{name}: {len(lab.alerts())} alerts in {len(fired)} windows, of which {sum(fired)} fired")
    return "\n".join(lines)


def rare(seed: int) -> str:
    """Each class of hipc in turn is hidden, then makes up 5 of the 500 cells of each window."""
    rng = np.random.default_rng(seed)
    x, about = real_cells(data_folder() / "hipc.parquet")
    labels, waits = about["label"].to_numpy(), []
    for hidden in np.unique(labels):
        new, known = (rng.permutation(np.flatnonzero(rows)) for rows in (labels == hidden, labels != hidden))
        lab = Lab(fitted(x[known[:8000]], some_of(labels[known[:8000]], rng)))
        wait = "never"
        for i in range(40):
            lab.see(np.vstack([x[known[8000 + 495 * i :][:495]], x[new[5 * i :][:5]]]))
            wait = i + 1 if lab.alerts() and wait == "never" else wait
        waits.append(f"{wait} ({len(lab.alerts())})")
    return f"Windows until each class of hipc alerts at 1% (and its alerts in 40 windows): {', '.join(waits)}"


def wells(seed: int) -> str:
    """Real control wells, or samples: half are the reference, and the other half pass as they were measured."""
    rng, lines = np.random.default_rng(seed), []
    for name in ("sirna_screen", "lamin_screen", "hipc"):
        x, about = real_cells(data_folder() / f"{name}.parquet")
        columns = about.filter(["Metadata_Plate", "Metadata_Well", "Metadata_Sample"])
        well = columns.astype(str).agg("/".join, axis=1).to_numpy()
        controls = np.unique(well if name == "hipc" else well[about["Metadata_Role"] == "control"])
        known, arriving = np.array_split(rng.permutation(controls), 2)
        lab = Lab(fitted(x[np.isin(well, known)], wells=well[np.isin(well, known)]))
        fired = [lab.see(x[well == w], well=w).new_cluster for w in arriving]
        lines.append(f"{name}: {len(lab.alerts())} alerts in {len(fired)} wells, of which {sum(fired)} fired")
    return "\n".join(lines)


def plates(seed: int) -> str:
    """Fitted on the controls of one plate of sirna_screen; half of the other's controls are named, and go first."""
    x, about = real_cells(data_folder() / "sirna_screen.parquet")
    well, control = about["Metadata_Well"].to_numpy(), (about["Metadata_Role"] == "control").to_numpy()
    lines = []
    for name in sorted(about["Metadata_Plate"].unique()):
        first = (about["Metadata_Plate"] == name).to_numpy()
        lab = Lab(fitted(x[first & control], wells=well[first & control]))
        named, others = np.array_split(np.random.default_rng(seed).permutation(np.unique(well[~first & control])), 2)

        def see(names: np.ndarray, named: bool, lab: Lab = lab, rows: np.ndarray = ~first) -> list:
            return [lab.see(x[rows & (well == w)], well=w, control=named) for w in names]

        see(named, True)
        fired, false_alerts = [event.new_cluster for event in see(others, False)], len(lab.alerts())
        found = [bool(event.findings) for event in see(np.unique(well[~first & ~control]), False)]
        lines.append(
            f"Fitted on {name}: {sum(fired)} of {len(fired)} other controls fired, with {false_alerts} alerts; "
            f"{sum(found)} of {len(found)} treated wells have a finding, with {len(lab.alerts()) - false_alerts} alerts"
        )
    return "\n".join(lines)


def table5(seed: int) -> str:
    """The paper's design on mitocheck: 518 cells of three classes, and windows with a share of Apoptosis."""
    rng = np.random.default_rng(seed)
    x, about = real_cells(data_folder() / "mitocheck.parquet")
    labels = about["label"].to_numpy()
    known, new = np.flatnonzero(np.isin(labels, ["Interphase", "Prometaphase", "Shape3"])), x[labels == "Apoptosis"]
    fired = np.zeros((len(TABLE_5), 5), int)
    for _ in range(20):
        reference, pool = np.split(rng.permutation(known), [518])
        lab = Lab(fitted(x[reference], some_of(labels[reference], rng)))
        for row, size in enumerate(TABLE_5):
            for column, share in (*enumerate((1, 2 / 3, 1 / 2, 1 / 3)), *[(4, 0)] * 50):
                n = round(share * size)
                cells = np.vstack([rng.permutation(new)[:n], x[rng.permutation(pool)[: size - n]]])
                fired[row, column] += lab.judge(cells).verdict.event.new_cluster
    return "\n".join(
        f"{size} cells: Types 1 to 4 {ours[:4].tolist()} of 20 (paper {list(paper)}); Type 5 {ours[4]} of 1,000"
        for (size, paper), ours in zip(TABLE_5.items(), fired, strict=True)
    )


if __name__ == "__main__":
    run_parts(__doc__, simulated, quiet, rare, wells, plates, table5)
