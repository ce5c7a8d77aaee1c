import json

import pytest

from monitor.cli.inspect import inspect


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "cells.csv"
    path.write_text("Metadata_Well,[bold]Area,Note,Unused\nA1,1.5,x,\nA2,2.5,y,\nA2,abc,z,\n")
    return path


def test_json_is_alone_on_standard_output(table, capsys):
    inspect(table, as_json=True)
    out, err = capsys.readouterr()
    columns = {"features": ["[bold]Area"], "metadata": ["Metadata_Well", "Note"], "dropped": {"Unused": "empty"}}
    assert json.loads(out) == {"cells": 2, **columns}
    assert "row 3: [bold]Area holds 'abc'" in err


def test_people_see_names_as_written_and_the_reasons(table, tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("columns:\n  drop: [Note]\n")
    inspect(table, tmp_path / "config.yaml")
    out = capsys.readouterr().out
    assert [text for text in ("Wells: 2", "[bold]Area", "the well", "listed in columns.drop") if text not in out] == []
