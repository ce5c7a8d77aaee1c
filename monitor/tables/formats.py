"""Opens a path as a table, whatever its format, and words what can go wrong with a file."""

import csv
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from monitor.tables.delimited import delimited
from monitor.tables.objects import object_tables
from monitor.tables.raw import RawTable, parquet
from monitor.tables.settings import BadTable

_CELLPROFILER = re.compile(r"(^|_)(Image|Cells|Nuclei)\.")


def is_table(path: Path) -> bool:
    """Whether a path is named like a table, or is a folder of CellProfiler's tables. Hidden and lock files are not."""
    if path.name.startswith((".", "~")):
        return False
    if path.is_dir():
        return any(is_table(file) and _CELLPROFILER.search(file.name) for file in path.iterdir() if file.is_file())
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".txt", ".parquet", ".pq"))


def open_table(path: Path, encoding: str) -> RawTable:
    """Call it, and read from what it returns, inside `reading`."""
    if path.is_dir():
        return object_tables(path, encoding)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\3\4":
        raise BadTable("it is a workbook or a zip archive; save the table as CSV")
    return parquet(path) if magic == b"PAR1" else delimited(path, encoding)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns each fault of a file into a BadTable that names it."""
    try:
        yield
    except BadTable as error:
        raise BadTable(f"{path}: {error}") from None
    except UnicodeError:
        fix = "save it as UTF-8, or set columns.encoding (for example to cp1252 or utf-16)"
        raise BadTable(f"{path}: its text is in another encoding; {fix}") from None
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
        if isinstance(error, FileNotFoundError | PermissionError):
            raise BadTable(f"{path}: {error.strerror or 'cannot be opened'}; check the path") from None
        detail = " ".join(str(error).split())[:120]
        raise BadTable(f"{path}: it is cut off or damaged ({detail}); copy or export the file again") from None
