import re
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from monitor.config import BadConfig, Config, load

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "config").glob("*.yaml"))
KAFKA = "kafka:\n  bootstrap_servers: broker:9092\n  topic: cells\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
        return load(tmp_path / "c.yaml")

    return read


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_loads_and_names_a_source(path):
    config = load(path)
    assert config.kafka or config.folder


@pytest.mark.parametrize("section", ["folder", "kafka", "windows", "detection", "learning", "history"])
def test_the_manual_lists_exactly_the_keys_of_each_section(section):
    text = (ROOT / "docs" / "configuration.md").read_text().split(f"## `{section}`")[1].split("\n## ")[0]
    kind = get_type_hints(Config)[section]
    assert re.findall(r"(?m)^\| `(\w+)`", text) == list((get_args(kind) or [kind])[0].__struct_fields__)


@pytest.mark.parametrize("text", ["", "# nothing\n", "windows:\nalerts:\n"])
def test_an_empty_file_or_section_gives_the_defaults(read, text):
    assert read(text) == Config()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, encoding):
    assert read(KAFKA.replace("\n", "\r\n"), encoding) == read(KAFKA)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("kafak: {}", "unknown key `kafak`"),
        ("kafak:", "unknown key `kafak`"),
        (KAFKA + "  topick: x", "unknown key `topick` in `kafka`"),
        ("alerts:\n  webhooks:\n    - uri: x", "`uri` in `alerts.webhooks[0]`"),
        ("kafka:\n  topic: cells", "missing key `bootstrap_servers`"),
        ("windows:\n  max_cells: 0", "windows.max_cells"),
        ("metrics:\n  port: 1\nmetrics:\n  port: 2", "`metrics` is given twice"),
        ("metrics:\n\tport: 1", "line 2"),
        (KAFKA + "folder:\n  path: x", "one source"),
        (KAFKA + "  dead_letter_topic: cells", "must differ"),
        ("- a list", "Expected `object`"),
    ],
)
def test_a_mistake_is_named_in_one_line(read, text, named):
    with pytest.raises(BadConfig) as error:
        read(text)
    assert named in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("sasl", ["{username: u, password: hunter2}", "{password_env: 'hunter2!'}", '"hunter2'])
def test_a_password_put_in_the_file_is_not_printed(read, sasl):
    with pytest.raises(BadConfig) as error:
        read(f"{KAFKA}  sasl: {sasl}")
    assert "hunter2" not in str(error.value)
