"""Window events made to order."""

import csv
import io

from monitor.events import WindowEvent
from monitor.outputs.report import Report


def window(well="A01", p=1.0, findings=(), plate="P1", **fields):
    usual = {"model": 1, "n_a": 300, "n_new": 0, "n_th": 8, "n_expected": 1.0, "gamma_th": 0.2, "p_value": 1.0}
    usual |= {"window": f"{plate}/{well}", "new_cluster": "new_cluster" in findings, "shares": {"c1": 0.4, "c2": 0.6}}
    return WindowEvent(**usual | fields, plate=plate, well=well, p_any=p, findings=list(findings))


def report_of(tracker, events):
    report = Report(tracker)
    report.add(events)
    return report


def rows_of(data):
    """The rows of a hit list, by treatment, in order."""
    return {row["treatment"]: row for row in csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))}
