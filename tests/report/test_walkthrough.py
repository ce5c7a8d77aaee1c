import os
import re
import subprocess
import sys
from pathlib import Path

from tests.report.samples import rows_of

PAGE = Path(__file__).parents[2] / "docs" / "walkthrough.md"


def test_the_walkthrough_runs_as_written(tmp_path):
    """All but the one command that runs until it is stopped, for which test_page.py has a test."""
    blocks = re.findall(r"```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    script = "".join(block for block in blocks if "until Ctrl-C" not in block)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)

    rows = rows_of((tmp_path / "hits.csv").read_bytes())
    assert [name for name, row in rows.items() if row["call"] == "hit"] == ["compound-13"]
    assert 0.09 < float(rows["compound-13"]["share_apoptotic"]) < 0.15
    assert rows["DMSO"]["call"] == "control"
