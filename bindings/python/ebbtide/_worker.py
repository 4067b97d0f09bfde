"""The life of one trial's process, whether the zygote forked it or it is a fresh interpreter."""

import atexit
import contextlib
import faulthandler
import json
import os
import signal
import socket
import sys
import threading
from typing import Any, NoReturn

from . import _frameworks, _json, _lease, _payload, _trial
from ._hyperparameters import Scalar

CONTROL = 3  # wire.ControlFD

_EXIT_SECONDS = 2
_MOST_FILES = 8


class Channel:
    """JSON lines to the study, by way of the agent."""

    def __init__(self) -> None:
        os.set_inheritable(CONTROL, False)
        self._socket = socket.socket(fileno=CONTROL)
        self._lines = self._socket.makefile("rb")
        self._lock = threading.RLock()
        self.owner = os.getpid()
        self.may_stop = False  # each report then has an answer

    def await_work(self) -> list[int]:
        """Takes stdout and stderr from the agent, and returns the descriptors that came after them."""
        faulthandler.enable(2)  # a crash leaves its traceback there
        _, descriptors, _, _ = socket.recv_fds(self._socket, 1, _MOST_FILES)
        if not descriptors:  # the agent has gone
            os._exit(1)
        for target, source in enumerate(descriptors[:2], 1):
            os.dup2(source, target)
            os.close(source)
        for descriptor in descriptors[2:]:
            os.set_inheritable(descriptor, False)
        return descriptors[2:]

    def receive(self) -> Any:
        return json.loads(self._lines.readline())

    def send(self, line: str) -> None:
        if os.getpid() != self.owner:
            raise RuntimeError("a trial can declare and report only in its own process, not in one that it started")
        with self._lock:
            self._socket.sendall(line.encode() + b"\n")

    def declare(self, declaration: str) -> Scalar | None:
        with self._lock:
            self.send(f'{{"declare": {declaration}}}')
            reply = self.receive()
        if "error" in reply:
            raise ValueError(reply["error"])
        value: Scalar | None = reply["value"]
        return value

    def report(self, value: float) -> bool:
        with self._lock:
            self.send(json.dumps({"report": _json.number(value)}))
            return self.may_stop and bool(self.receive()["stop"])


def main() -> NoReturn:
    run(_payload.read_header(_payload.DESCRIPTOR))


def run(header: _payload.Header) -> NoReturn:
    header.enter()
    channel = Channel()
    channel.await_work()
    assignment = channel.receive()
    channel.may_stop = assignment.get("may_stop", False)
    trial = _trial.Trial(assignment, channel)
    outcome: dict[str, Any]
    try:
        if "threads" in assignment:
            _frameworks.use_threads(assignment["threads"])
        if "gpu" in assignment:
            _lease.apply(assignment["gpu"])  # first, as unpickling a tensor starts its framework
        train, _ = _payload.load(_payload.DESCRIPTOR, header)
        _frameworks.reseed(trial.seed)
        value = _trial.run(train, trial)
        outcome = {"value": None if value is None else _json.number(value)}
    except BaseException as error:
        description = _trial.describe(error)
        with contextlib.suppress(Exception):
            print(description, end="", file=sys.stderr)
        skipped = isinstance(error, _trial.SkipTrialError)
        outcome = {"error": _shortened(description), "skipped": skipped, "fatal": _trial.stops_search(error)}
    if trial._details is not None:
        outcome["details"] = trial._details
    if os.getpid() == channel.owner:
        channel.send(json.dumps({"finish": outcome}))
        clean_up()
    os._exit(0)


def _shortened(text: str, half: int = 20_000) -> str:
    return text if len(text) <= 2 * half else f"{text[:half]}\n[the whole text is in the trial's log]\n{text[-half:]}"


def clean_up() -> None:
    """Runs exit handlers, which flush logs and delete shared memory, but skips the interpreter's slow teardown."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_EXIT_SECONDS)  # a thread or a child that never ends must not hold the trial
    _flush()
    with contextlib.suppress(Exception):
        threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    _flush()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
