"""`run --replay`, and the faults of the state folder that any run can meet."""

import hashlib
import resource
import signal

import numpy as np
import pyarrow as pa
import pytest

from monitor.simulation import WELLS
from monitor.state import records
from monitor.state.store import FILE, Store
from tests.support import screens
from tests.support.command import Service, command, json_lines, of_kind, refusal, stored, stored_cells, write_config

LEARNING = {"every_windows": 100}


def timeless(state):
    return [event | {"time": None} for event in json_lines("history", "--state", state)]


def test_a_replay_that_is_killed_and_stopped_ends_as_an_undisturbed_one(new_state, screen, tmp_path):
    feed = screens.interleaved(screens.two_phenotypes(screen, n_wells=60), depth=1000)
    files = [screens.write(tmp_path / f"{n}.parquet", feed[n : n + 7000]) for n in range(0, feed.num_rows, 7000)]
    calm, disturbed = new_state("calm"), new_state("disturbed")
    config = write_config(tmp_path / "c.yaml", learning=LEARNING)
    printed = json_lines("run", "--state", calm, "--config", config, "--replay", *files)
    with Service(disturbed, "--replay", *files, learning=LEARNING) as service:
        before = service.until(lambda: stored_cells(disturbed))
        service.kill()
        assert stored_cells(disturbed) < feed.num_rows
        service.start().until(lambda: stored_cells(disturbed) > before)
        service.stop()
        assert service.start().process.wait() == 0

    assert timeless(disturbed) == timeless(calm)
    assert printed == json_lines("history", "--state", calm)[1:]
    assert [window["n_a"] for window in of_kind(printed, "window")] == [screens.WELL_CELLS] * 300
    assert len(of_kind(printed, "alert", kind="new_cluster", status="firing")) == 2
    assert json_lines("run", "--state", calm, "--replay", *files) == []


def test_no_well_of_absurd_values_stops_the_service(state, screen, tmp_path):
    noise = np.random.default_rng(0).uniform(-1, 1, (len(screen.features), 100))
    absurd = [noise * 3e38, noise * 1e20, noise * 1e-40, noise * 0, noise * np.nan, noise * np.inf, np.sign(noise)]
    absurd += [np.where(np.arange(100) < 30, values, 10 + noise) for values in absurd] + [noise[:, :1]]
    wells = [
        pa.table({"Metadata_Well": pa.repeat(well, x.shape[1])} | dict(zip(screen.features, x, strict=True)))
        for well, x in zip(WELLS, absurd, strict=False)
    ]
    done = command("run", "--state", state, "--replay", screens.write(tmp_path / "feed.parquet", *wells))
    assert done.stderr == ""
    assert [window["n_a"] for window in stored(state, "window")] == list(map(len, wells))
    assert stored(state, "window", judged=True, findings=[]) == []


def test_old_verdicts_and_models_are_pruned_but_not_alerts(state, screen, tmp_path):
    feed = screens.write(tmp_path / "feed.parquet", screens.two_phenotypes(screen))
    config = write_config(tmp_path / "c.yaml", history={"events": 10, "models": 1})
    printed = json_lines("run", "--state", state, "--config", config, "--replay", feed)
    command("recluster", "--state", state, "--config", config)
    assert stored(state, "window") == of_kind(printed, "window")[-10:]
    assert [alert["id"] for alert in stored(state, "alert")] == [alert["id"] for alert in of_kind(printed, "alert")]
    with Store(state) as store:
        assert records.versions(store) == [1, records.head(store).model]


def test_a_full_disk_gives_one_line_and_the_next_run_loses_nothing(state, screen, tmp_path):
    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    feed = screens.plate(screen, "P1", 96)
    arguments = "run", "--state", state, "--replay", screens.write(tmp_path / "feed.parquet", feed)
    assert "disk has room" in refusal(*arguments, preexec_fn=little_room)
    command(*arguments)
    assert stored_cells(state) == feed.num_rows


@pytest.mark.parametrize("at", [0, 0.5])
def test_a_damaged_store_is_named_and_left_untouched(state, screen, tmp_path, at):
    data = bytearray((state / FILE).read_bytes())
    start = int(at * len(data))
    data[start : start + 20_000] = b"\xab" * 20_000
    (state / FILE).write_bytes(data)
    feed = screens.write(tmp_path / "feed.parquet", screens.plate(screen, "P1", 1))
    assert "damaged" in refusal("run", "--state", state, "--replay", feed)
    assert hashlib.sha256((state / FILE).read_bytes()).digest() == hashlib.sha256(data).digest()
