"""Ray's search algorithms."""

from ..._names import absent as _absent
from .basic_variant import BasicVariantGenerator

__all__ = ["BasicVariantGenerator"]


def __getattr__(name: str) -> object:
    hint = "ebbtide's only searcher is BasicVariantGenerator, and TuneConfig(max_concurrent_trials=...) limits it"
    raise _absent(__name__, name, hint)
