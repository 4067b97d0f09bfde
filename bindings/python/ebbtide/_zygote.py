"""Imports the frameworks once, and forks a process for each trial or isolated call.

A child of a process that has run one TensorFlow operation, used OpenMP or loaded Go would hang, and one whose
parent has started CUDA could use no GPU. So this process only imports: the user's code is unpickled after the fork.
scheduler/agent holds the other end of its socket.
"""

import _signal  # type: ignore[import-not-found]  # `signal` wraps each number in an enum
import contextlib
import gc
import importlib
import json
import os
import select
import threading
import traceback
from collections.abc import Callable
from typing import NoReturn

from . import _lease, _linux, _payload, _worker


def main() -> NoReturn:
    header = _payload.read_header(_payload.DESCRIPTOR)
    _import(header)
    _worker.rehearse(10)
    Zygote(lambda: _worker.run(header)).serve()


def _import(header: _payload.Header) -> None:
    header.enter()
    _linux.signal_on_parent_death(_signal.SIGKILL)  # imports can take long, and nothing else watches meanwhile
    gc.disable()  # collections take a quarter of a framework's import, and find next to nothing
    with _lease.sparing_cuda():
        for name in header.modules:
            with contextlib.suppress(Exception):  # a trial that needs it will show the error
                importlib.import_module(name)
    if threading.active_count() > 1 or _lease.cuda_has_started():
        os._exit(1)  # unsafe to fork; the agent falls back on fresh interpreters
    _linux.signal_on_parent_death(0)
    gc.freeze()  # a child's collections would otherwise write to, and so copy, every page
    gc.enable()


def _tell(fields: str) -> None:
    os.write(_worker.CONTROL, f"{{{fields}}}".encode())


class Zygote:
    """Each fork runs `work`, which finds its way to the agent at `_worker.CONTROL`."""

    def __init__(self, work: Callable[[], NoReturn]) -> None:
        self._work = work
        self._agent_program = os.path.realpath(f"/proc/{os.getppid()}/exe")
        self._forks: dict[int, int] = {}
        self._woken, self._wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        _signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)

    def serve(self) -> NoReturn:
        try:
            _tell('"ready": true')
            while self._step():
                pass
        finally:  # the agent has gone, so this process takes its place to end the trials and their descendants
            with contextlib.suppress(OSError):
                os.execv(self._agent_program, [self._agent_program, "sweep"])
            os._exit(1)

    def _step(self) -> bool:
        ready, _, _ = select.select([_worker.CONTROL, self._woken], [], [])
        if self._woken in ready:
            os.read(self._woken, 4096)
            self._reap()
        if _worker.CONTROL in ready:
            order, descriptors = _linux.receive_descriptors(_worker.CONTROL, 64)
            if not order:
                return False
            if order == b"import":
                header = _payload.read_header(descriptors[0])
                os.close(descriptors[0])
                _import(header)
                _tell('"ready": true')
            else:
                self._fork(int(order), descriptors[0])
        return True

    def _reap(self) -> None:
        while self._forks:
            pid, status, usage = os.wait4(-1, os.WNOHANG)
            if pid == 0:
                return
            if pid in self._forks:
                _tell(f'"fork": {self._forks.pop(pid)}, "status": {status}, "peak_kib": {usage.ru_maxrss}')

    def _fork(self, number: int, channel: int) -> None:
        try:
            pid = os.fork()
        except OSError as error:
            _tell(f'"error": {json.dumps(str(error))}')
        else:
            if pid == 0:
                self._become_worker(channel)
            self._forks[pid] = number
            _tell(f'"fork": {number}, "pid": {pid}')
        os.close(channel)

    def _become_worker(self, channel: int) -> NoReturn:
        try:
            os.setsid()
            _linux.adopt_orphans()
            _linux.signal_on_parent_death(_signal.SIGKILL)
            _signal.set_wakeup_fd(-1)
            _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
            os.dup2(channel, _worker.CONTROL)
            for descriptor in (channel, self._woken, self._wake):
                os.close(descriptor)
            self._work()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
