"""Connections to Kafka, with safe defaults and errors that a person can act on."""

import logging
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport

from monitor.config import BadConfig, KafkaSettings, TlsSettings, secret
from monitor.errors import MonitorError

log = logging.getLogger(__name__)

LARGEST_RECORD = 96 * 2**20
"""A broker takes no request above 100 MB unless told otherwise."""


class NoBroker(MonitorError):
    pass


class _Causes(logging.Handler):
    """kafka-python retries a refused connection until it times out, and gives the cause only to its log."""

    refusal: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for value in record.args or ():
            if isinstance(value, errors.SaslAuthenticationFailedError | errors.UnsupportedSaslMechanismError):
                self.refusal = "refused the login. Check kafka.sasl and the password that it names."
            elif isinstance(value, Exception) and "CERTIFICATE_VERIFY_FAILED" in str(value):
                self.refusal = "has a certificate that is not trusted. Check kafka.tls.ca_file and the host's name."


_causes = _Causes(logging.WARNING)
logging.getLogger("kafka").addHandler(_causes)
logging.getLogger("kafka").propagate = False


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """Replaces kafka-python's read of a socket, which has two faults and no setting for either.

    It drops the bytes that arrive with a hang-up, such as the refusal of a login. And it takes 4 kB at a time, after
    each of which it must win the interpreter back from the thread that judges.
    """
    chunks = []
    error: Exception | None = errors.KafkaConnectionError("socket disconnected")
    try:
        while chunk := transport._sock.recv(2**20):
            chunks.append(chunk)
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        error = None
    except OSError as cause:
        error = errors.KafkaConnectionError(cause)
    return b"".join(chunks), None if chunks else error  # the next read meets the hang-up again


KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive


def consumer(settings: KafkaSettings, **options: Any) -> KafkaConsumer:
    """It commits, skips and creates nothing by itself, and sees only committed transactions."""
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "none",
        "allow_auto_create_topics": False,
        "isolation_level": "read_committed",
        "fetch_max_wait_ms": 250,
        "fetch_max_bytes": 28 * 2**20,
        "max_partition_fetch_bytes": 14 * 2**20,
        "max_poll_records": 2000,
        "receive_message_max_bytes": 2 * LARGEST_RECORD,
        "metadata_max_age_ms": 5000,
        "metrics_enabled": False,
    }
    return _connect(KafkaConsumer, settings, defaults | options)


def producer(settings: KafkaSettings, **options: Any) -> KafkaProducer:
    """It is idempotent, and waits for all in-sync copies."""
    return _connect(KafkaProducer, settings, {"max_request_size": LARGEST_RECORD, "metrics_enabled": False} | options)


def close(client: KafkaProducer) -> None:
    """Gives up on what cannot be sent at once."""
    with suppress(errors.KafkaError):
        client.close(timeout=2)


def create_topics(settings: KafkaSettings, topics: Mapping[str, Mapping[str, Any]]) -> None:
    """Makes those that do not exist."""
    with closing(_connect(KafkaAdminClient, settings, {})) as admin:
        for name in topics.keys() - set(admin.list_topics()):
            try:
                with suppress(errors.TopicAlreadyExistsError):
                    admin.create_topics({name: topics[name]}, wait_for_metadata=True)
            except errors.BrokerResponseError as error:
                raise MonitorError(f"Kafka refused to create the topic {name} ({error.message}). Create it.") from None


def _connect(client: Callable[..., Any], settings: KafkaSettings, options: dict[str, Any]) -> Any:
    servers = settings.bootstrap_servers
    where = servers if isinstance(servers, str) else ",".join(servers)
    options |= _security(settings) | {
        "bootstrap_servers": [server.strip() for server in where.split(",")],
        "client_id": "cluster-monitor",
        "reconnect_backoff_max_ms": 2000,
        "bootstrap_timeout_ms": 1000 * min(settings.connect_seconds, 5),
    }
    deadline = time.monotonic() + settings.connect_seconds
    while True:
        _causes.refusal = None
        try:
            return client(**options)
        except ValueError:
            raise BadConfig(f"kafka.bootstrap_servers should be HOST:PORT, not {where}.") from None
        except errors.KafkaTimeoutError:
            if _causes.refusal:
                raise MonitorError(f"Kafka at {where} {_causes.refusal}") from None
        except errors.KafkaError as error:
            raise MonitorError(f"Cannot use Kafka at {where}: {error}") from None
        if time.monotonic() >= deadline:
            raise NoBroker(f"Cannot reach Kafka at {where}. Check kafka.bootstrap_servers, kafka.tls and kafka.sasl.")
        log.warning("Kafka at %s does not answer yet.", where)


def _security(settings: KafkaSettings) -> dict[str, Any]:
    protocol = "SSL" if settings.tls else "PLAINTEXT"
    options: dict[str, Any] = {"security_protocol": f"SASL_{protocol}" if settings.sasl else protocol}
    if settings.tls:
        tls = TlsSettings() if settings.tls is True else settings.tls
        try:
            options["ssl_context"] = context = ssl.create_default_context(cafile=tls.ca_file)
            if tls.cert_file:
                password = secret(tls.key_password_env) if tls.key_password_env else ""
                context.load_cert_chain(tls.cert_file, tls.key_file, password)
        except OSError as error:
            raise BadConfig(f"Cannot load the files that kafka.tls names: {error.strerror}.") from None
    if sasl := settings.sasl:
        options["sasl_mechanism"] = sasl.mechanism
        options["sasl_plain_username"] = sasl.username
        options["sasl_plain_password"] = secret(sasl.password_env)
    return options
