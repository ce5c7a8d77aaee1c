"""The templates, and how they write numbers. Every value is escaped on its way into the page."""

from collections.abc import Iterable, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from monitor.errors import some
from monitor.outputs.messages import TITLES, count
from monitor.outputs.report import charts, hits, phenotypes, plates
from monitor.outputs.report.wells import RESULTS


def render(**values: object) -> str:
    return _page().render(values)


@cache
def _page() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {f.__name__: f for f in (count, clip, dots, number, percent, probability, some, when)}
    environment.globals |= {
        "charts": charts,
        "FDR": hits.FALSE_DISCOVERY_RATE,
        "LEADS": hits.LEADS,
        "MAP": (phenotypes.WIDTH, phenotypes.HEIGHT),
        "RESULTS": RESULTS,
        "ROWS": plates.ROWS,
        "TITLES": TITLES,
    }
    return environment.get_template("report.html")


def number(n: int) -> str:
    return f"{n:,}"


def percent(share: float) -> str:
    """
    >>> [percent(share) for share in (0, 0.0003, 0.034, 0.05, 0.5)]
    ['0%', '<0.1%', '3.4%', '5%', '50%']
    """
    return "<0.1%" if 0 < share < 0.001 else f"{round(100 * share, 1 if share < 0.1 else 0):g}%"


def probability(p: float) -> str:
    """Calibration sees a few hundred windows, so more digits than these would be made up."""
    return "<0.0001" if p < 1e-4 else f"{p:.2g}"


def when(time: str | None) -> str:
    return f"{time[:16].replace('T', ' ')} UTC" if time else ""


def clip(text: str, most: int = 60) -> str:
    """
    >>> clip("Nuclei_Texture_Entropy_DNA_3", 15)
    'Nuclei_…y_DNA_3'
    """
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def dots(points: Iterable[Sequence[int]]) -> str:
    """An SVG path that shows as dots when its line has round ends."""
    return "".join(f"M{x} {y}h0" for x, y in points)
