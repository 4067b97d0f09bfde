"""System calls that some Python builds leave out of `os`."""

import ctypes
import fcntl
import os
import platform

_libc = ctypes.CDLL(None, use_errno=True)

_SYS_MEMFD_CREATE = {"x86_64": 319, "aarch64": 279}
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS, _ALL_SEALS = 1033, 15
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def memory_file(name: str) -> int:
    """A descriptor of a file in RAM, which has no path and goes with its last user."""
    number = _SYS_MEMFD_CREATE[platform.machine()]
    return _checked(_libc.syscall(number, name.encode(), _MFD_CLOEXEC | _MFD_ALLOW_SEALING))


def seal(descriptor: int) -> None:
    fcntl.fcntl(descriptor, _F_ADD_SEALS, _ALL_SEALS)


def adopt_orphans() -> None:
    _checked(_libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0))


def signal_on_parent_death(signal: int) -> None:
    _checked(_libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal), 0, 0, 0))
