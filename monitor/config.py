"""The configuration: one YAML file in which every key is optional and an unknown key is an error."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import yaml
from msgspec import Meta, Struct, field

from monitor.detection.settings import DetectionSettings
from monitor.errors import MonitorError
from monitor.outputs.settings import AlertSettings, MetricsSettings, Variable
from monitor.tables.settings import ColumnSettings
from monitor.tracking.settings import LearningSettings

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]
Text = Annotated[str, Meta(min_length=1)]
Topic = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,115}\Z")]


class BadConfig(MonitorError):
    pass


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class WindowSettings(Section, frozen=True, kw_only=True):
    cells: Count | None = None
    """The size of a window where no well is named. Unset, the model chooses."""
    max_cells: Count = 10_000
    """A larger well is judged in parts."""
    silence_seconds: Seconds = 30.0
    """A live window closes when none of its cells has come for this long."""
    controls_seconds: Seconds = 600.0
    """Wells stop waiting for their plate's controls when the plate has been silent for this long."""
    max_open: Count = 10_000
    max_memory_mb: Count = 512
    """For the cells of all windows that are open or waiting for controls."""


class TlsSettings(Section, frozen=True, kw_only=True):
    ca_file: Text | None = None
    """Unset, the system's authorities are trusted."""
    cert_file: Text | None = None
    key_file: Text | None = None
    key_password_env: Variable | None = None


class SaslSettings(Section, frozen=True, kw_only=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: Text
    password_env: Variable


class KafkaSettings(Section, frozen=True, kw_only=True):
    bootstrap_servers: Text | Annotated[list[Text], Meta(min_length=1)]
    topic: Topic
    group: Topic = "cluster-monitor"
    replicas: bool = False
    """Share the work with the other processes of `group`, and keep the state in Kafka."""
    session_seconds: Annotated[float, Meta(ge=1, le=300)] = 15.0
    """How long a replica may be silent before the others take over its work."""
    connect_seconds: Seconds = 30.0
    """How long to try for a broker at the start. Later outages are waited out."""
    skip_expired: bool = False
    """Go on, with a notice, when Kafka has deleted messages that were not yet read."""
    dead_letter_topic: Topic | None = None
    compression: Literal["gzip", "snappy", "lz4", "zstd"] | None = None
    """For what `publish` sends. All four are always read."""
    tls: TlsSettings | bool = False
    sasl: SaslSettings | None = None

    def __post_init__(self) -> None:
        if self.dead_letter_topic == self.topic:
            raise ValueError("`dead_letter_topic` must differ from `topic`")


class FolderSettings(Section, frozen=True, kw_only=True):
    path: Text
    pattern: Text = "*"
    """Only tables whose path inside the folder matches this are read."""
    settle_seconds: Seconds = 3.0
    """A file is read once it has not changed for this long."""
    whole_wells: bool = True
    """The end of a file ends its wells. Turn it off where a well comes as several files."""


class HistorySettings(Section, frozen=True, kw_only=True):
    """How much is kept. Alerts, model changes and people's decisions are never pruned."""

    events: Count = 200_000
    """The newest of each kind: verdicts, rejections and notices."""
    models: Count = 10
    """The newest, besides the first."""


class Config(Section, frozen=True, kw_only=True):
    columns: ColumnSettings = field(default_factory=ColumnSettings)
    detection: DetectionSettings = field(default_factory=DetectionSettings)
    learning: LearningSettings = field(default_factory=LearningSettings)
    windows: WindowSettings = field(default_factory=WindowSettings)
    kafka: KafkaSettings | None = None
    folder: FolderSettings | None = None
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
    alerts: AlertSettings = field(default_factory=AlertSettings)
    history: HistorySettings = field(default_factory=HistorySettings)

    def __post_init__(self) -> None:
        if self.kafka and self.folder:
            raise ValueError("`kafka` and `folder` are both set; a run has one source")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[object, object]:
        """Refuses a repeated key, of which YAML would silently keep the last."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load(path: Path | None) -> Config:
    """Reads the file, or gives the defaults. A section with nothing in it counts as absent."""
    if path is None:
        return Config()
    try:
        document = yaml.load(path.read_bytes(), _Loader) or {}
        if isinstance(document, dict):
            empty = {name for name in Config.__struct_fields__ if document.get(name) is None}
            document = {name: section for name, section in document.items() if name not in empty}
        return msgspec.convert(document, Config, strict=False)
    except OSError as error:
        raise BadConfig(f"Cannot read the configuration {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a secret
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise BadConfig(f"{path} is not valid YAML: {error.problem}, on line {line}.") from None
    except yaml.YAMLError:
        raise BadConfig(f"{path} is not readable text. Save it as UTF-8.") from None
    except msgspec.ValidationError as error:
        problem = re.sub(r" - at `\$\.?", " in `", str(error)).replace("Object contains unknown field", "unknown key")
        problem = problem.replace("Object missing required field", "missing key")
        raise BadConfig(f"{path}: {problem}. docs/configuration.md lists the keys.") from None


def secret(variable: str) -> str:
    if not os.environ.get(variable):
        raise BadConfig(f"The configuration names the environment variable {variable}, which is not set.")
    return os.environ[variable]
