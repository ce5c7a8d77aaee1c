"""Runs one reclustering in a process of its own, which dies with its parent however that ends."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

from monitor.state.codec import decode, encode
from monitor.tracking.learning import Lesson, Proposal, learn


class Learner:
    """Begins at once. No method waits for it."""

    def __init__(self, lesson: Lesson) -> None:
        self._lesson, self._answer = lesson, b""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is for the parent to handle
        )
        self._talk = threading.Thread(target=self._converse, name="learner", daemon=True)
        self._talk.start()

    @property
    def done(self) -> bool:
        return not self._talk.is_alive()

    def proposal(self) -> Proposal:
        """Once `done`. A process that was killed, for lack of memory say, proposes no model."""
        if not self._process.returncode:
            return decode(self._answer, Proposal)
        lesson, reason = self._lesson, f"The reclustering process ended with status {self._process.returncode}."
        offered = {cluster: len(cells) for cluster, cells in lesson.phenotypes.items()}
        return Proposal(None, [reason], {}, lesson.cause, lesson.window, offered, len(lesson.merges), lesson.rollbacks)

    def cancel(self) -> None:
        self._process.kill()
        self._talk.join()

    def _converse(self) -> None:
        with suppress(BrokenPipeError), self._process as process:
            assert process.stdin and process.stdout
            _send(self._lesson, process.stdin)
            self._answer = process.stdout.read()
            process.wait()
        self._process.wait()


def _send(lesson: Lesson, pipe: IO[bytes]) -> None:
    data = encode(lesson)
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Lesson:
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    if not size or len(data) < size:  # the parent has died
        sys.exit(1)
    return decode(data, Lesson)


def _exit_with_parent() -> None:
    """The parent holds the other end of standard input for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _work() -> None:
    lesson = _receive(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if sys.platform != "win32":
        os.nice(5)  # where cores are short, judging goes first
    sys.stdout.buffer.write(encode(learn(lesson)))


if __name__ == "__main__":
    _work()
