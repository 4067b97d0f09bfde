"""The ledger."""

from dataclasses import dataclass

from . import _abi, _calls


@dataclass(frozen=True)
class Memory:
    live_bytes: int
    """What ebbtide holds now. It is 0 whenever no fit is running."""
    peak_bytes: int
    """The most that `live_bytes` has been in this process."""
    live_handles: int
    """Running fits and searches, and open studies."""
    rss: int
    """The whole process's bytes in RAM."""


def memory() -> Memory:
    """What ebbtide, and this process, hold now."""
    ledger = _calls.read_struct("memory", _abi.Ledger)
    return Memory(ledger.live_bytes, ledger.peak_bytes, ledger.live_handles, ledger.rss)
