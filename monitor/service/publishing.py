"""`publish`: tables to the Kafka topic."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kafka.errors import KafkaError

from monitor.config import KafkaSettings
from monitor.errors import MonitorError
from monitor.events import Rejected
from monitor.service import broker
from monitor.tables.publishing import Format, Message, encode_file
from monitor.tables.settings import ColumnSettings

IN_FLIGHT = 32


def publish(
    paths: Sequence[Path], kafka: KafkaSettings, columns: ColumnSettings, form: Format, rate: float | None = None
) -> Iterator[int | Rejected]:
    """Yields the cells of each message sent, and each row left out. At its end Kafka has acknowledged them all."""
    producer = broker.producer(kafka, compression_type=kafka.compression, batch_size=2**18)
    unconfirmed: deque[Any] = deque()
    began, n_cells = time.monotonic(), 0
    try:
        broker.create_topics(kafka, {kafka.topic: {}})
        for path in paths:
            for item in encode_file(path, columns, form):
                if not isinstance(item, Message):
                    yield Rejected(source=path.name, row=item.at + 1, reason=item.reason)
                    continue
                if rate and item.n_cells:
                    time.sleep(max(began + n_cells / rate - time.monotonic(), 0))
                unconfirmed.append(producer.send(kafka.topic, item.payload, item.key))
                if len(unconfirmed) > IN_FLIGHT:
                    unconfirmed.popleft().get()
                n_cells += item.n_cells
                yield item.n_cells
        for future in unconfirmed:
            future.get()
    except KafkaError as error:
        raise MonitorError(f"Kafka stopped taking messages for {kafka.topic} after some were sent: {error}") from None
    finally:
        broker.close(producer)
