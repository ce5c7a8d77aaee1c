"""Makes metrics under the project's prefix, with every known series at zero from the start."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

PREFIX = "cluster_monitor"

M = TypeVar("M", Counter, Gauge)


class Instruments:
    """Each keyword argument is a label, with those of its values that are known in advance."""

    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = CollectorRegistry()

    def counter(self, name: str, meaning: str, /, **labels: Iterable[str]) -> Counter:
        return self._start(Counter(name, meaning, labels, PREFIX, registry=self.registry), labels)

    def gauge(self, name: str, meaning: str, /, **labels: Iterable[str]) -> Gauge:
        return self._start(Gauge(name, meaning, labels, PREFIX, registry=self.registry), labels)

    def histogram(self, name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
        return Histogram(name, meaning, namespace=PREFIX, registry=self.registry, buckets=buckets)

    @staticmethod
    def _start(metric: M, labels: dict[str, Iterable[str]]) -> M:
        if labels:
            for values in product(*labels.values()):
                metric.labels(*values)
        return metric
