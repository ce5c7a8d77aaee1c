"""The service on a watched folder."""

import io
import os
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tests.support import screens
from tests.support.command import Service, children, command, json_lines, refusal, stored, stored_cells
from tests.support.receiver import Receiver, eventually
from tests.support.screens import WELL_CELLS


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def watching(state, inbox, folder=None, **sections):
    return Service(state, folder={"path": str(inbox), "settle_seconds": 0.3} | (folder or {}), **sections)


def as_bytes(table, write=pyarrow.csv.write_csv):
    write(table, sink := io.BytesIO())
    return sink.getvalue()


def wells(state):
    return [(window["well"], window["n_a"]) for window in stored(state, "window")]


def test_a_file_counts_once_whatever_happens_to_it(state, screen, inbox):
    first, second, third = (as_bytes(screen.well("P1", well, WELL_CELLS)) for well in ("A01", "A02", "A03"))
    (inbox / "a.csv").write_bytes(first)
    (inbox / "notes.docx").write_text("no table")
    with watching(state, inbox) as service:
        service.until(lambda: wells(state))
        service.kill()
        (inbox / "done").mkdir()
        shutil.copy(inbox / "a.csv", inbox / "done" / "copy.csv")
        (inbox / "a.csv").touch()
        (inbox / "b.csv").write_bytes(second)
        service.start().until(lambda: len(wells(state)) == 2)
        (inbox / "b.csv").write_bytes(second + third.partition(b"\n")[2])  # it grows
        service.until(lambda: len(wells(state)) == 3)
        (inbox / "a.csv").write_bytes(as_bytes(screen.well("P1", "A04", 200)))  # another table under an old name
        service.until(lambda: len(wells(state)) == 4)
        service.stop()
    assert wells(state) == [("A01", WELL_CELLS), ("A02", WELL_CELLS), ("A03", WELL_CELLS), ("A04", 200)]
    assert stored(state, "rejected") == []
    assert (inbox / "done" / "copy.csv").read_bytes() == first


def test_half_written_files_wait_and_a_bad_one_is_reported_once(state, screen, inbox):
    text = as_bytes(screen.well("P1", "A01", WELL_CELLS))
    parquet = as_bytes(screen.well("P1", "A02", WELL_CELLS), pq.write_table)
    (inbox / "a.csv").write_bytes(text[: text.index(b"\n", len(text) // 2) - 3])
    (inbox / "b.parquet").write_bytes(parquet[:5000])
    (inbox / "bad.csv").write_text("colour,shape\nred,round\n")
    (inbox / "c.csv").write_bytes(as_bytes(screen.well("P1", "A03", WELL_CELLS)))
    with watching(state, inbox, {"settle_seconds": 1.5}) as service:
        assert service.until(lambda: wells(state)) == [("A03", WELL_CELLS)]
        (inbox / "a.csv").write_bytes(text)
        (inbox / "b.parquet").write_bytes(parquet)
        service.until(lambda: len(wells(state)) == 3 and stored(state, "rejected"))
    assert sorted(wells(state)) == [(well, WELL_CELLS) for well in ("A01", "A02", "A03")]
    (rejected,) = stored(state, "rejected")
    assert rejected["source"] == "bad.csv"
    assert "Intensity_DNA_1" in rejected["reason"]


def test_a_cellprofiler_export_in_a_subfolder_is_joined(shared, inbox, tmp_path):
    export, state = shared / "exports" / "cellprofiler_example_human", tmp_path / "state"
    command("fit", export, "--state", state)
    shutil.copytree(export, inbox / "run-1")
    with watching(state, inbox, windows={"silence_seconds": 1}) as service:
        service.until(lambda: stored_cells(state) == 289)
    assert stored(state, "rejected") == []


def test_a_well_in_several_files_stays_open_across_a_crash(state, screen, inbox):
    well = screen.well("P1", "A01", WELL_CELLS)
    (inbox / "site1.csv").write_bytes(as_bytes(well[:100]))
    with watching(state, inbox, {"whole_wells": False}, windows={"silence_seconds": 5}) as service:
        service.until(lambda: service.metric("open_windows"))
        service.kill()
        (inbox / "site1.csv").unlink()
        (inbox / "site2.csv").write_bytes(as_bytes(well[100:]))
        assert service.start().until(lambda: wells(state)) == [("A01", WELL_CELLS)]


def test_wells_wait_for_their_plates_controls_across_a_crash(state, screen, inbox):
    treated = screen.well("P1", "A01", WELL_CELLS, treatment="drug")
    screens.write(inbox / "treated.parquet", treated)
    with watching(state, inbox, columns={"controls": {"treatments": ["DMSO"]}}) as service:
        service.until(lambda: service.metric("parked_windows"))
        service.kill()
        screens.write(inbox / "controls.parquet", screens.plate(screen, "P1", 13)[WELL_CELLS:])
        service.start().until(lambda: len(wells(state)) == 13)
    (window,) = stored(state, "window", well="A01")
    assert window["corrected"]
    assert window["n_a"] == WELL_CELLS


def test_commands_work_on_a_running_service_and_a_second_run_is_refused(state, screen, inbox):
    screens.write(inbox / "new.parquet", screens.plate(screen, "P1", 12, {"apoptotic": 0.15}))
    with Receiver() as receiver, watching(state, inbox, alerts={"webhooks": [{"url": receiver.url}]}) as service:
        phenotype = receiver.wait_for(1, 120)[0]["id"]
        assert "Another cluster-monitor" in refusal("run", "--state", state, "--config", service.config)
        service.until(lambda: service.metric("cluster_info", cluster=phenotype))

        command("name", phenotype, "blebbing", "--state", state)
        assert "nothing" in refusal("dismiss", "nothing", "--state", state)
        assert json_lines("recluster", "--state", state)[-1]["event"] == "model"
        names = {cluster["id"]: cluster["name"] for cluster in json_lines("clusters", "--state", state)}
        assert names[phenotype] == "blebbing"
        service.until(lambda: service.metric("cluster_info", name="blebbing"))
        service.stop()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the worker through /proc")
def test_cells_are_judged_during_a_reclustering_whose_worker_dies_with_the_service(state, screen, inbox):
    screens.write(inbox / "1.parquet", screens.plate(screen, "P1", 5))
    with watching(state, inbox, learning={"every_windows": 5}) as service:
        (worker,) = service.until(lambda: children(service.process.pid))
        os.kill(worker, signal.SIGSTOP)  # a reclustering that takes as long as we like
        try:
            screens.write(inbox / "2.parquet", screens.plate(screen, "P2", 5))
            service.until(lambda: stored_cells(state) == 10 * WELL_CELLS)
            assert service.metric("recluster_start_timestamp_seconds") > time.time() - 120
            service.kill()
        finally:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGCONT)
        status = Path(f"/proc/{worker}/status")
        eventually(lambda: not status.exists() or "zombie" in status.read_text())
        assert len(stored(state, "model")) == 1
        service.start().until(lambda: len(stored(state, "model")) > 1)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the worker through /proc")
def test_a_reclustering_that_is_killed_leaves_the_model_and_says_why(state, screen, inbox):
    screens.write(inbox / "1.parquet", screens.plate(screen, "P1", 5))
    with watching(state, inbox, learning={"every_windows": 5}) as service:
        os.kill(service.until(lambda: children(service.process.pid))[0], signal.SIGKILL)
        (refused,) = service.until(lambda: stored(state, "model", status="refused", model=1))
        assert "status -9" in refused["changes"][0]
        screens.write(inbox / "2.parquet", screens.plate(screen, "P2", 5))
        service.until(lambda: len(stored(state, "model")) == 3)
