import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from monitor.state.store import FILE
from tests.support import screens
from tests.support.command import command, json_lines, of_kind, refusal, write_config
from tests.support.receiver import Receiver
from tests.support.screens import WELL_CELLS


def test_help_and_version_import_no_numerical_library():
    for flag in ("--help", "--version"):
        done = subprocess.run([sys.executable, "-X", "importtime", "-m", "monitor.cli", flag], capture_output=True)
        imported = {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}
        assert b"cluster-monitor" in done.stdout
        assert b"typer" in imported
        assert not imported & {b"numpy", b"scipy", b"sklearn", b"pyarrow", b"kafka"}


def test_the_demo_alerts_once_on_the_simulated_hit_and_leaves_a_state_to_explore(tmp_path):
    output = command("demo", "--state", "kept", cwd=tmp_path).stdout
    assert output.count("ALERT") == 1
    (alert,) = of_kind(json_lines("history", "--state", tmp_path / "kept"), "alert", status="firing")
    assert next(iter(alert["evidence"]["treatments"])) == "compound-13"
    clusters = json_lines("clusters", "--state", tmp_path / "kept")
    assert [cluster["id"] for cluster in clusters if cluster["origin"] == "discovered"] == [alert["id"]]


def test_a_second_fit_is_refused_and_changes_nothing(state, screen, tmp_path):
    before = (state / FILE).read_bytes()
    reference = screens.write(tmp_path / "other.parquet", screens.reference(screen))
    assert "already holds a model" in refusal("fit", reference, "--state", state)
    assert (state / FILE).read_bytes() == before


@pytest.mark.parametrize("text", ["a,b\n1,2\n3,4\n", "colour\nred\nblue\n"])
def test_a_useless_reference_gives_one_line_and_no_state(tmp_path, text):
    (tmp_path / "r.csv").write_text(text)
    refusal("fit", tmp_path / "r.csv", "--state", tmp_path / "state")
    assert not (tmp_path / "state").exists()


def test_scan_gives_a_verdict_for_each_well_in_order_however_they_interleave(state, screen, tmp_path):
    plate = screens.plate(screen, "P1", 6, {"apoptotic": 0.15})
    mixed = pa.concat_tables([plate[:1], screens.interleaved(plate[100:], depth=400), plate[1:100]])
    before = (state / FILE).read_bytes()
    files = screens.write(tmp_path / "1.parquet", mixed[:1000]), screens.write(tmp_path / "2.parquet", mixed[1000:])
    events = json_lines("scan", *files, "--state", state, "--cells", tmp_path / "cells.parquet")
    windows, cells = of_kind(events, "window"), pq.read_table(tmp_path / "cells.parquet")

    assert [window["well"] for window in windows] == list(dict.fromkeys(mixed["Metadata_Well"].to_pylist()))
    assert [window["n_a"] for window in windows] == [WELL_CELLS] * 6
    assert len(of_kind(events, "alert", kind="new_cluster")) == 1
    assert cells["Location_Center_X"].to_pylist() == mixed["Location_Center_X"].to_pylist()
    for window in windows:
        gamma = cells["gamma"].to_numpy()[cells["Metadata_Well"].to_numpy() == window["well"]]
        assert (gamma < window["gamma_th"]).sum() == window["n_new"]
    is_new, truth = cells["is_new"].to_numpy(), cells["Metadata_Truth"].to_numpy() == "apoptotic"
    assert (is_new & truth).sum() > 0.7 * max(is_new.sum(), truth.sum())
    assert (state / FILE).read_bytes() == before


def test_files_that_name_no_plate_do_not_share_wells(state, screen, tmp_path):
    wells = (screen.well(name, "A01", WELL_CELLS).drop_columns("Metadata_Plate") for name in "PQ")
    files = [screens.write(tmp_path / f"{n}.parquet", well) for n, well in enumerate(wells)]
    assert [w["n_a"] for w in of_kind(json_lines("scan", *files, "--state", state), "window")] == [WELL_CELLS] * 2


def test_the_cell_table_keeps_rejected_rows_and_every_files_metadata(state, screen, tmp_path):
    well = screen.well("P1", "A01", 100)
    pyarrow.csv.write_csv(well, tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text().splitlines()
    lines[8] = lines[8].rpartition(",")[0] + ",abc"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    other = screen.well("P2", "B01", 50).append_column("Metadata_Dose", pa.array(np.arange(50)))
    files = tmp_path / "a.csv", screens.write(tmp_path / "b.parquet", other)
    events = json_lines("scan", *files, "--state", state, "--cells", tmp_path / "cells.parquet")
    cells = pq.read_table(tmp_path / "cells.parquet")

    (rejected,) = of_kind(events, "rejected", source="a.csv", row=8)
    assert screen.features[-1] in rejected["reason"]
    assert [window["n_a"] for window in of_kind(events, "window")] == [99, 50]
    assert [row for row, is_new in enumerate(cells["is_new"].to_pylist()) if is_new is None] == [7]
    assert cells["Metadata_Dose"].to_pylist() == [None] * 100 + list(range(50))


def test_a_wells_name_cannot_drive_the_terminal(state, screen, tmp_path):
    feed = screens.write(tmp_path / "feed.parquet", screen.well("[red]\x1b]0;x\x07", "A01", 100))
    assert "[red]\\x1b]0;x\\x07 A01" in command("scan", feed, "--state", state).stdout


def test_mistakes_at_the_command_line_get_one_line_each(state, screen, tmp_path):
    well = screen.well("P1", "A01", 100)
    feed = screens.write(tmp_path / "feed.parquet", well)
    lacking = screens.write(tmp_path / "lacking.parquet", well.drop_columns(screen.features[3]))
    assert screen.features[3] in refusal("scan", lacking, "--state", state)
    assert "absent.csv" in refusal("scan", tmp_path / "absent.csv", "--state", state)
    assert "overwritten" in refusal("scan", feed, "--state", state, "--cells", feed)
    assert "cluster-monitor fit" in refusal("history", "--state", tmp_path / "typo")
    assert "nothing to read" in refusal("run", "--state", state)
    assert "--topic" in refusal("publish", feed)


def test_decisions_last_and_can_be_rolled_back(state, screen, tmp_path):
    def clusters():
        return {cluster["id"]: cluster for cluster in json_lines("clusters", "--state", state)}

    original = clusters()
    feed = screens.write(tmp_path / "feed.parquet", screens.two_phenotypes(screen, n_wells=8))
    alerts = of_kind(
        json_lines("run", "--state", state, "--replay", feed), "alert", kind="new_cluster", status="firing"
    )
    wanted, artefact = (alert["id"] for alert in alerts)
    command("name", wanted, "=1+1 [bold]", "--state", state)
    command("dismiss", artefact, "--state", state)
    named = json_lines("models", "--state", state)[-1]
    assert "merged" in command("merge", *list(original)[:2], "--state", state).stdout
    command("recluster", "--state", state)
    assert len(clusters().keys() & list(original)[:2]) < 2
    assert "=1+1 [bold]" in command("clusters", "--state", state).stdout

    assert "no model 99" in refusal("rollback", 99, "--state", state)
    command("rollback", named["model"], "--state", state)
    assert original.keys() | {wanted} <= clusters().keys()
    assert [model["status"] for model in json_lines("models", "--state", state)][-2:] == ["kept", "in use"]


def test_an_accepted_shift_is_no_longer_found(state, screen, tmp_path):
    plate = screens.plate(screen, "P1", 8).to_pandas()
    plate[screen.features] += 1
    feed = screens.write(tmp_path / "feed.parquet", pa.Table.from_pandas(plate))

    def n_shifted(*arguments):
        windows = of_kind(json_lines(*arguments, feed, "--state", state), "window")
        return sum("shift" in window["findings"] for window in windows)

    assert n_shifted("run", "--replay") == 8
    command("accept-shift", "--state", state)
    assert n_shifted("scan") == 0


def test_test_alert_says_which_hook_took_it(tmp_path):
    with Receiver() as up, Receiver(listening=False) as down:
        config = write_config(tmp_path / "c.yaml", alerts={"webhooks": [{"url": up.url}, {"url": down.url}]})
        done = command("test-alert", "--config", config, check=False)
    assert done.returncode == 1
    assert done.stdout.splitlines()[0] == "webhook-1: delivered"
    assert [alert["event"] for alert in up.accepted] == ["alert"]
