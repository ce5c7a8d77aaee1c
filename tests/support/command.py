"""The command line as a user meets it: in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import msgspec
import yaml
from prometheus_client.parser import text_string_to_metric_families

from monitor.state import records
from monitor.state.store import NoModel, Store
from tests.support.broker import free_port

COMMAND = [sys.executable, "-m", "monitor.cli"]


def command(*arguments, check=True, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)
    assert not check or done.returncode == 0, done.stderr
    return done


def refusal(*arguments, **options):
    """The one line with which a command fails."""
    done = command(*arguments, check=False, **options)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    last = done.stderr.splitlines()[-1]
    assert last.startswith("Error: "), done.stderr
    return last


def json_lines(*arguments):
    return [json.loads(line) for line in command(*arguments, "--json").stdout.splitlines()]


def of_kind(events, kind, /, **fields):
    return [event for event in events if event["event"] == kind and fields.items() <= event.items()]


def write_config(path, **sections):
    path.write_text(yaml.safe_dump(sections))
    return path


def stored(state, kind, /, **fields):
    """Events of a state folder, read in this process, which is much quicker than `history`."""
    try:
        with Store(state) as store:
            return of_kind(msgspec.to_builtins(list(records.history(store, [kind]))), kind, **fields)
    except NoModel:
        return []


def stored_cells(state):
    return sum(window["n_a"] for window in stored(state, "window"))


def children(pid):
    """Those that the main thread started."""
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


class Service:
    """`run` in the background, on a configuration made of `sections`. It is killed when the block ends."""

    def __init__(self, state, *arguments, env=None, **sections):
        self.state, self.port, self._env = Path(state), free_port(), env
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "log")
        self.config = write_config(Path(self._scratch.name, "config.yaml"), metrics={"port": self.port}, **sections)
        self._arguments = ["run", "--state", state, "--config", self.config, "--json", *arguments]

    def __enter__(self):
        return self.start()

    def __exit__(self, error, *_):
        self.kill()
        if error:
            print(f"--- log of {self.state.name}\n{self.log}")
        self._scratch.cleanup()

    def start(self):
        with self._log.open("a") as log:
            arguments = [*COMMAND, *map(str, self._arguments)]
            self.process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=log, env=self._env)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    @property
    def log(self):
        return self._log.read_text()

    def until(self, probe, seconds=120):
        """The first truthy result of `probe`. It fails at once if the service has ended."""
        deadline = time.monotonic() + seconds
        while not (result := probe()):
            assert self.process.poll() is None, "the service has ended"
            assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
            time.sleep(0.2)
        return result

    def get(self, path):
        """The status and text of a page, or (None, "") while nothing listens."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def ready(self):
        return self.until(lambda: self.get("/readyz")[0] == 200)

    def metrics(self, *names, **labels):
        """For each name the sum of the matching series, all from one scrape."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [s for family in families for s in family.samples if labels.items() <= s.labels.items()]
        return [sum(s.value for s in samples if s.name.removeprefix("cluster_monitor_") == name) for name in names]

    def metric(self, name, /, **labels):
        return self.metrics(name, **labels)[0]
