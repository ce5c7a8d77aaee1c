"""The service as one process, against Apache Kafka."""

import json
import os
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from tests.support import crashes, screens
from tests.support.broker import PASSWORD, USER
from tests.support.command import Service, command, json_lines, of_kind, refusal, stored, stored_cells, write_config
from tests.support.receiver import Receiver
from tests.support.relay import slow_relay
from tests.support.screens import WELL_CELLS


def send(kafka, values, partition=None):
    with closing(KafkaProducer(bootstrap_servers=kafka["bootstrap_servers"])) as producer:
        key = None if partition is None else b"key"
        return [sent.get(30) for sent in [producer.send(kafka["topic"], v, key, partition=partition) for v in values]]


def json_cells(table):
    return [json.dumps(cell).encode() for cell in table.to_pylist()]


def publish(kafka, table, folder, *options, **environment):
    path, config = screens.write(folder / "sent.parquet", table), write_config(folder / "publish.yaml", kafka=kafka)
    command("publish", path, "--config", config, *options, env=os.environ | environment)
    return path


def committed(broker, topic):
    with broker.admin() as admin:
        offsets = admin.list_group_offsets("cluster-monitor")["cluster-monitor"]
    return sum(position.offset for partition, position in offsets.items() if partition.topic == topic)


def test_a_class_hidden_from_real_cells_reaches_the_webhook_and_the_metrics(shared, kafka, tmp_path):
    table = pq.read_table(shared / "data" / "samusik.parquet")
    table = table.filter(pc.is_valid(table["label"])).drop_columns([n for n in table.column_names if "Metadata" in n])
    table = table.take(np.random.default_rng(0).permutation(table.num_rows))
    is_hidden = pc.equal(table["label"], "Eosinophils")
    hidden, known = table.filter(is_hidden), table.filter(pc.invert(is_hidden))
    half, state = known.num_rows // 2, tmp_path / "state"
    command("fit", screens.write(tmp_path / "reference.parquet", known[:half]), "--state", state)

    def well(n, n_hidden=0):
        cells = pa.concat_tables([known[half + 250 * n :][:250], hidden[30 * (n % 4) :][:n_hidden]])
        return cells.drop_columns("label").append_column("Metadata_Well", pa.repeat(f"A{n + 1:02}", cells.num_rows))

    quiet, mixed = pa.concat_tables(map(well, range(6))), pa.concat_tables(well(n, 30) for n in range(6, 10))
    scanned = json_lines("scan", screens.write(tmp_path / "all.parquet", quiet, mixed), "--state", state)
    sections = {"kafka": kafka, "learning": {"enabled": False}}
    with Receiver() as receiver, Service(state, alerts={"webhooks": [{"url": receiver.url}]}, **sections) as service:
        publish(kafka, quiet, tmp_path)
        service.until(lambda: service.metric("cells_total") == quiet.num_rows)
        assert stored(state, "alert") == receiver.accepted == []
        assert stored(state, "window", new_cluster=True) == []

        publish(kafka, mixed, tmp_path, "--format", "json")
        service.until(lambda: service.metric("windows_total") == 10 and receiver.accepted)
        assert service.until(lambda: service.metric("firing_alerts", kind="new_cluster")) == 1
        service.stop()
    assert receiver.accepted == stored(state, "alert")
    assert [alert["kind"] for alert in receiver.accepted] == ["new_cluster"]

    def verdicts(windows):
        fields = "n_a", "n_new", "n_th", "gamma_th", "p_value", "new_cluster", "findings", "shares"
        return {window["well"]: [window[field] for field in fields] for window in windows}

    assert verdicts(stored(state, "window")) == verdicts(of_kind(scanned, "window"))


def test_unreadable_messages_are_set_aside_and_their_neighbours_count(broker, kafka, state, screen):
    good = json_cells(screen.well("P1", "A01", 100))
    bad = [good[0][:50], None, b"\xff\xfe{}", good[0].replace(b'"Intensity_DNA_1"', b'"renamed"')]
    end = json.dumps({"end_of_well": True, "Metadata_Plate": "P1", "Metadata_Well": "A01"}).encode()
    sent = send(kafka, [*good[:50], *bad, b"[" + b",".join(good[50:]) + b"]", end], partition=1)
    dead = f"{kafka['topic']}-dead"
    with Service(state, kafka=kafka | {"dead_letter_topic": dead}) as service:
        assert service.until(lambda: stored_cells(state)) == 100
        service.until(lambda: committed(broker, kafka["topic"]) == len(sent))
    rejected = stored(state, "rejected", source=f"{kafka['topic']}-1")
    assert [event["offset"] for event in rejected] == [50, 51, 52, 53]
    assert "Intensity_DNA_1" in rejected[3]["reason"]
    with closing(KafkaConsumer(dead, bootstrap_servers=broker.address, auto_offset_reset="earliest")) as consumer:
        letters = [next(consumer) for _ in bad]
    assert [letter.value for letter in letters] == [value or b"" for value in bad]
    assert [dict(letter.headers)["reason"].decode() for letter in letters] == [event["reason"] for event in rejected]


def test_unkeyed_wells_survive_a_stop_and_close_on_silence(kafka, state, screen):
    cells = json_cells(screens.interleaved(screens.plate(screen, "P1", 3), depth=5000))
    send(kafka, cells[:400])
    with Service(state, kafka=kafka, windows={"silence_seconds": 6}) as service:
        service.until(lambda: service.metric("accepted_cells_total") == 400)
        service.stop()
        assert stored(state, "window") == []
        send(kafka, cells[400:])
        service.start().until(lambda: stored_cells(state) == len(cells))
    assert [window["n_a"] for window in stored(state, "window")] == [WELL_CELLS] * 3


def test_a_topic_that_comes_later_is_read_in_all_four_codecs(broker, state, screen, tmp_path):
    kafka = {"bootstrap_servers": broker.address, "topic": "made-by-publish"}
    with Service(state, kafka=kafka) as service:
        service.until(lambda: "has no topic" in service.log)
        for codec in ("gzip", "snappy", "lz4", "zstd"):
            publish(kafka | {"compression": codec}, screens.plate(screen, codec, 1), tmp_path)
        service.until(lambda: stored_cells(state) == 4 * WELL_CELLS)


def test_expired_offsets_stop_the_service_until_a_person_accepts_the_gap(broker, state, screen, tmp_path):
    kafka = {"bootstrap_servers": broker.address, "topic": broker.topic()}
    publish(kafka, screens.plate(screen, "P1", 1), tmp_path)
    with Service(state, kafka=kafka) as service:
        service.until(lambda: stored_cells(state))
        service.stop()
        publish(kafka, screens.plate(screen, "P2", 2), tmp_path)
        with broker.admin() as admin:
            admin.delete_records({TopicPartition(kafka["topic"], 0): 4})
        assert "kafka.skip_expired" in refusal("run", "--state", state, "--config", service.config)
    with Service(state, kafka=kafka | {"skip_expired": True}) as service:
        service.until(lambda: stored_cells(state) == 2 * WELL_CELLS)
    assert len(stored(state, "notice", kind="expired_offsets")) == 1


def test_a_hook_that_is_down_across_a_restart_gets_its_alert_afterwards(kafka, state, screen, tmp_path):
    feed = screens.plate(screen, "P1", 8, {"apoptotic": 0.15})
    publish(kafka, feed, tmp_path)
    with (
        Receiver(listening=False) as receiver,
        Service(state, kafka=kafka, alerts={"webhooks": [{"url": receiver.url}]}) as service,
    ):
        service.until(lambda: stored_cells(state) == feed.num_rows and "Its alerts are kept" in service.log)
        service.kill()
        service.start().ready()
        receiver.listen()
        assert receiver.wait_for(1, 60)[0] == stored(state, "alert")[0]


@pytest.fixture
def secure(broker, kafka):
    login = {"sasl": {"username": USER, "password_env": "KAFKA_PASSWORD"}, "tls": {"ca_file": str(broker.ca_file)}}
    return kafka | login | {"bootstrap_servers": broker.secure_address}


def test_sasl_over_tls(secure, state, screen, tmp_path):
    publish(secure, screens.plate(screen, "P1", 2), tmp_path, KAFKA_PASSWORD=PASSWORD)
    with Service(state, kafka=secure, env=os.environ | {"KAFKA_PASSWORD": PASSWORD}) as service:
        service.until(lambda: stored_cells(state) == 2 * WELL_CELLS)


@pytest.mark.parametrize(
    ("change", "password", "said"),
    [
        ({}, "wrong-horse", "refused the login"),
        ({}, "", "KAFKA_PASSWORD, which is not set"),
        ({"tls": True}, PASSWORD, "not trusted"),
        ({"tls": {"ca_file": "absent.pem"}}, PASSWORD, "kafka.tls"),
        ({"tls": False, "connect_seconds": 2}, PASSWORD, "Cannot reach Kafka"),
    ],
)
def test_a_failed_login_says_why_and_prints_no_password(secure, state, tmp_path, change, password, said):
    config = write_config(tmp_path / "c.yaml", kafka=secure | change, metrics={"port": 0})
    done = command(
        "run", "--state", state, "--config", config, check=False, env=os.environ | {"KAFKA_PASSWORD": password}
    )
    assert done.returncode == 1
    assert said in done.stderr.splitlines()[-1]
    assert "horse" not in done.stdout + done.stderr


def test_a_refusal_that_arrives_with_the_hang_up_is_still_told(secure, state, tmp_path):
    with slow_relay(secure["bootstrap_servers"]) as address:
        config = write_config(tmp_path / "c.yaml", kafka=secure | {"bootstrap_servers": address}, metrics={"port": 0})
        wrong = os.environ | {"KAFKA_PASSWORD": "wrong-horse"}
        done = command("run", "--state", state, "--config", config, check=False, env=wrong)
    assert "refused the login" in done.stderr.splitlines()[-1]


def test_kills_a_broker_restart_and_added_partitions_change_no_count(broker, state, screen):
    feed = screens.two_phenotypes(screen)
    assert crashes.single_process(broker, state, feed, n_kills=4) == crashes.expected(feed)
