"""Replicas on one consumer group, against Apache Kafka."""

import signal

import pyarrow as pa

from monitor.service.group.protocol import Claim, Report, Share
from monitor.service.windows import Bookmark
from monitor.simulation import WELLS
from tests.support import crashes, screens
from tests.support.command import Service, command, json_lines, of_kind, refusal, stored, stored_cells
from tests.support.screens import WELL_CELLS


def report(token, serial, offset):
    return Report("s", token, serial, offset, Bookmark(), [], [])


def test_only_the_next_report_of_the_latest_claim_counts():
    share = Share(None, 0, None, Bookmark()).after(Claim("s", "old")).after(report("old", 1, 10))
    share = share.after(Claim("s", "new"))
    assert share.after(report("old", 2, 20)) == share
    assert share.after(report("new", 1, 15)).offset == 15
    after_gap = share.after(report("new", 2, 30))
    assert (after_gap.token, after_gap.offset) == (None, 10)


def test_losing_the_tracker_and_then_a_judge_changes_no_count(broker, state, screen):
    feed = screens.two_phenotypes(screen)
    assert crashes.group(broker, state, feed, ["tracker", "judge"]) == [crashes.expected(feed)] * 3


def test_a_tracker_that_freezes_and_wakes_counts_nothing_twice(broker, state, screen):
    feed = screens.two_phenotypes(screen, n_wells=6)
    with crashes.Group(broker, state) as group:
        group.form(broker)
        frozen = group.tracker()
        other = next(replica for replica in group.replicas if replica is not frozen)
        crashes.trickle(broker, group.topic, feed[: 12 * WELL_CELLS], seconds=0)
        frozen.process.send_signal(signal.SIGSTOP)
        crashes.trickle(broker, group.topic, feed[12 * WELL_CELLS :], seconds=0)
        other.until(lambda: stored_cells(other.state) == feed.num_rows)
        frozen.process.send_signal(signal.SIGCONT)
        group.form(broker)
        assert crashes.settle(frozen, group.receiver, feed) == crashes.expected(feed)


def test_the_group_adds_up_evidence_learns_once_and_takes_commands(broker, state, screen, tmp_path):
    wells = [screen.well("P1", well, WELL_CELLS, {"apoptotic": 0.01}) for well in WELLS[:24]]
    for partition in range(6):
        alone = screens.write(tmp_path / f"{partition}.parquet", *wells[partition::6])
        assert of_kind(json_lines("scan", alone, "--state", state), "alert") == []
    with crashes.Group(broker, state) as group:
        group.form(broker)
        crashes.trickle(broker, group.topic, pa.concat_tables(wells), seconds=12, spread=True)
        (alert,) = group.receiver.wait_for(1, 60)
        assert alert["kind"] == "new_cluster"

        follower = next(replica for replica in group.replicas if replica is not group.tracker())
        known = json_lines("clusters", "--state", follower.state)[0]["id"]
        command("recluster", "--state", follower.state)
        (renamed,) = of_kind(json_lines("name", known, "resting", "--state", follower.state), "model")
        follower.until(lambda: {replica.metric("model_version") for replica in group.replicas} == {renamed["model"]})

        with broker.admin() as admin:
            admin.create_partitions({group.topic: 9})
        crashes.trickle(broker, group.topic, screens.plate(screen, "P2", 18), seconds=0)
        follower.until(lambda: stored_cells(follower.state) == 42 * WELL_CELLS)
        assert {window["model"] for window in stored(follower.state, "window", plate="P2")} == {renamed["model"]}
        for replica in group.replicas:
            replica.stop()
    assert "kafka.replicas" in refusal("run", "--state", follower.state, "--replay", tmp_path / "0.parquet")


def test_a_single_process_becomes_a_group_with_its_history_and_open_windows(broker, new_state, screen, tmp_path):
    topic, state, well = broker.topic(), new_state("state"), screen.well("P1", "A02", WELL_CELLS)
    kafka = {"bootstrap_servers": broker.address, "topic": topic, "group": topic}
    crashes.trickle(broker, topic, screens.plate(screen, "P1", 1), seconds=0)
    *cells, end = screens.messages(well, 60)
    crashes.send(broker, topic, [cells[:2]])
    with Service(state, kafka=kafka) as service:
        service.until(lambda: service.metric("accepted_cells_total") == WELL_CELLS + 120)
        service.stop()
    crashes.send(broker, topic, [[*cells[2:], end]])
    with Service(state, kafka=kafka | {"replicas": True}) as replica:
        replica.until(lambda: len(stored(state, "window")) == 2)
        assert [window["n_a"] for window in stored(state, "window")] == [WELL_CELLS] * 2

        other = new_state("other")
        command("run", "--state", other, "--replay", screens.write(tmp_path / "well.parquet", well))
        replica.stop()
        assert "history of its own" in refusal("run", "--state", other, "--config", replica.config)
        assert stored_cells(other) == WELL_CELLS
