"""One self-contained HTML page of results, and the hit list as CSV."""

from monitor.outputs.report.page import Report

__all__ = ["Report"]
