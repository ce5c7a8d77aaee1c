"""Apache Kafka itself, as one node on the loopback interface. Maven supplies it, from tests/kafka/pom.xml."""

import os
import shutil
import socket
import subprocess
import time
import uuid
from functools import cache
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

POM = Path(__file__).parents[1] / "kafka" / "pom.xml"
USER, PASSWORD = "monitor", "correct-horse"


def missing():
    """Why no broker can be started here, or None."""
    absent = [tool for tool in ("java", "keytool", "mvn") if not shutil.which(tool)]
    return f"Apache Kafka needs {' and '.join(absent)}" if absent else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@cache
def classpath():
    listing = POM.parent / "target" / "classpath"
    if not listing.exists() or not all(Path(jar).exists() for jar in listing.read_text().split(os.pathsep)):
        command = ["mvn", "-q", "-B", "-f", POM, "dependency:build-classpath", f"-Dmdep.outputFile={listing}"]
        subprocess.run(command, check=True)
    return listing.read_text()


class Broker:
    """Listens in plain text at `address`, and with SASL over TLS at `secure_address`, certified by `ca_file`."""

    def __init__(self, folder):
        self.folder = folder = Path(folder)
        plain, secure, controller = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.address, self.secure_address, self.ca_file = plain, secure, folder / "ca.pem"
        keytool = ["keytool", "-keystore", folder / "keys.p12", "-storepass", "for-tests", "-alias", "broker"]
        identity = ["-keyalg", "EC", "-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"]
        subprocess.run([*keytool, "-genkeypair", *identity], check=True, capture_output=True)
        subprocess.run([*keytool, "-exportcert", "-rfc", "-file", self.ca_file], check=True, capture_output=True)
        login = "org.apache.kafka.common.security.plain.PlainLoginModule"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.bootstrap.servers": controller,
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{plain},SECURE://{secure},CONTROLLER://{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.secure.plain.sasl.jaas.config": f'{login} required user_{USER}="{PASSWORD}";',
            "ssl.keystore.location": folder / "keys.p12",
            "ssl.keystore.password": "for-tests",
            "log.dirs": folder / "logs",
            "log.cleaner.dedupe.buffer.size": 2**23,
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
        }
        self._settings = folder / "server.properties"
        self._settings.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self._java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classpath()]
        self._java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        storage = ["kafka.tools.StorageTool", "format", "--standalone", "-t", "cluster-monitor-tests0"]
        subprocess.run([*self._java, *storage, "-c", self._settings], check=True, capture_output=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def start(self):
        with (self.folder / "broker.log").open("a") as log:
            self._process = subprocess.Popen([*self._java, "kafka.Kafka", self._settings], stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(tuple(self.address.split(":"))).close()
                self.admin().close()
                return
            except (OSError, KafkaError):
                time.sleep(0.3)
        self._process.kill()
        raise RuntimeError(f"Kafka did not start:\n{(self.folder / 'broker.log').read_text()[-3000:]}")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def topic(self, partitions=1):
        """Makes a topic, and returns its name."""
        name = f"cells-{uuid.uuid4().hex[:8]}"
        with self.admin() as admin:
            admin.create_topics({name: {"num_partitions": partitions}}, wait_for_metadata=True)
        return name
