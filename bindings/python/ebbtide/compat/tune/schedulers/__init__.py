"""Ray's trial schedulers, as options of a study."""

from ..._names import absent as _absent
from ._base import FIFOScheduler
from .async_hyperband import ASHAScheduler, AsyncHyperBandScheduler
from .hyperband import HyperBandScheduler

__all__ = ["ASHAScheduler", "AsyncHyperBandScheduler", "FIFOScheduler", "HyperBandScheduler"]


def __getattr__(name: str) -> object:
    raise _absent(__name__, name, f"ebbtide's schedulers are {', '.join(__all__)}")
