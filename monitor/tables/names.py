"""The names that lab software gives to columns that are not measurements.

Each pattern must match a whole name as `words` spells it, so `Row` is a role and `Row Entropy` a measurement.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

_UNIT = "( (µm|um|mm|px|pixels?))?"


def _position(axis: str) -> list[str]:
    return [
        f"nuclei location center {axis}",
        f"(.+ )?location center {axis}",
        f"(.+ )?center {axis}",
        f"{axis}{_UNIT}",
        f"(.+ )?(centroid|cg) {axis}{_UNIT}( wv\\d+)?",
        f"{axis} ?(centroid|position|pos|coord(inate)?){_UNIT}|(position|pos) ?{axis}{_UNIT}",
        f"center of the object {'xy'.index(axis)}",
    ]


# For each role, the best name first. A row and a column, or else a sample, stand in for a well.
ROLES: dict[str, list[str]] = {
    "feed": ["feed"],
    "plate": ["plate", "plate ?name", "(assay )?(plate ?)?barcode", "plate ?(id|number|num|no)"],
    "well": ["well", "well ?(name|label|position)", "well ?(id|number|num|no)"],
    "row": ["(well ?)?row"],
    "column": ["(well ?)?col(umn)?"],
    "sample": ["metadata sample( ?(id|name))?"],
    "timepoint": ["time ?(point|step)", "metadata t"],
    "image": ["image ?(number|id|no)", "field|fov|site", "image( ?name)?", "(image )?file ?name( .+)?"],
    "object": [
        "object ?(number|no|id)",
        "cell ?(id|number)",
        "(cells |nuclei )?(number )?object ?number",
        "id",
    ],
    "x": _position("x"),
    "y": _position("y"),
    "treatment": ["treatment", "compound|drug|perturbation|pert iname", "gene", "sirna", "condition"],
    "label": ["label"],
}

# What else is never a feature, by the reason that `inspect` gives.
NOT_FEATURES: dict[str, list[str]] = {
    "named as metadata": ["(image )?metadata .+"],
    "an id": [
        "unnamed \\d+||no|index|index level \\d+|level \\d+",
        "(.+ )?(id|uuid|oid)",
        "(cell|object|image|screen|measurement|track|sample|event|roi|parent)id",
        "(.+ )?(parent|track ?objects (label|parent\\w+)) .+|parent",
        ".*(object|image|table) ?number( .+)?",
        ".+ object no( in .+)?",
        "sample|batch|replicate|experiment|channel|series|frame|slice|plane",
    ],
    "a position": [
        "(.+ )?location \\w+ [xyz]( .+)?",
        "(.+ )?(center|centre|centroid|cg|position|pos|centermass) ?[xyz]( .+)?",
        f"[xyz]( ?(centroid|position|pos|coord(inate)?|min|max))?{_UNIT}",
        "(.+ )?bounding ?box( ?(minimum|maximum) [xyz012])?",
        "(.+ )?(bbox|centroid( weighted| local)?|center of the object) \\d( \\d)?",
        ".+ max (left|top) border( wv\\d+)?",
    ],
    "a class or its probability": [
        "class(ification)?|class (name|color)|(user|predicted) (label|class)|prediction|ancestry path",
        "probability( .+)?|(.+ )?(class probability|classify)( .+)?",
    ],
    "a fact about the image": [
        "image .+",
        "(file ?name|path ?name|url|md5digest|executiontime|moduleerror|imagequality) .+|group (index|number|length)",
        f"(acquisition |measurement ?)?(date|time ?(stamp)?)( (s|ms|min|h))?{_UNIT}",
    ],
    "a fact about the well": ["(compound )?(dose|concentration|conc)( ([mµunp]?m|[mµun]g ml))?|cell count|control"],
}


@dataclass(frozen=True)
class Software:
    """Names that mean something only in one program's tables, which are told by the columns that they have."""

    signatures: Sequence[Collection[str]]
    roles: Mapping[str, list[str]] = field(default_factory=dict)
    not_features: Mapping[str, list[str]] = field(default_factory=dict)
    measurement_mark: str = ""
    """If some names hold this text, all measurements do, and the other columns come from the plate layout."""


SOFTWARE = {
    "Harmony and Columbus": Software(
        [{"row", "column", "object no"}, {"row", "column", "object number", "bounding box"}],
        measurement_mark=" - ",
    ),
    "IN Carta": Software([{"well label", "fov"}], roles={"timepoint": ["t"]}),
    "ImageJ": Software(
        [{"perim"}, {"circ"}, {"xm", "ym"}, {"bx", "by"}, {"intden"}, {"feretx"}, {"unnamed 0", "mean", "min", "max"}],
        roles={"image": ["label"], "object": ["unnamed 0"], "label": []},
        not_features={"a position": ["[xy]m|b[xy]|feret[xy]|[xy]start"], "an id": ["ch"]},
    ),
}


def words(name: str) -> str:
    """
    >>> words("Position X [µm]"), words("Metadata_Well")
    ('position x µm', 'metadata well')
    """
    return " ".join(re.findall(r"[^\W_]+", name.lower().replace("\N{GREEK SMALL LETTER MU}", "µ")))


@lru_cache(maxsize=8)
def recognise(names: tuple[str, ...]) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """The column that plays each role, and for each column that is no measurement the reason."""
    spelt = {name: words(name) for name in names}
    present = set(spelt.values())
    programs = [program for program in SOFTWARE.values() if any(map(present.issuperset, program.signatures))]
    roles = ROLES | {role: patterns for program in programs for role, patterns in program.roles.items()}
    rules = [("a position" if role in ("x", "y") else "an id", patterns) for role, patterns in roles.items()]
    rules = [*NOT_FEATURES.items(), *(rule for program in programs for rule in program.not_features.items()), *rules]

    reasons: dict[str, str] = {}
    for reason, patterns in rules:
        matches = re.compile("|".join(patterns) or "(?!)").fullmatch
        reasons |= {name: reason for name in names if name not in reasons and matches(spelt[name])}
    for mark in (program.measurement_mark for program in programs):
        if any(mark in name for name in names):
            reasons = {name: "a fact about the well" for name in names if mark not in name} | reasons

    found = {"label": "label"} if "label" in spelt else {}
    candidates = [name for name in names if name in reasons and name not in found]
    for role, patterns in roles.items():
        prefixes = [""] if role == "label" else ["(image )?metadata ", ""]
        tests = (re.compile(f"{prefix}({pattern})").fullmatch for pattern in patterns for prefix in prefixes)
        if best := next((name for test in tests for name in candidates if test(spelt[name])), None):
            found.setdefault(role, best)
    return found, reasons | {name: "the class" for name in names if name == found.get("label")}
