"""The file in RAM that carries the training function to its trials, as they read it.

It holds each large buffer, then the pickle, then a `Header`, then the header's length in 8 bytes. Trials map it
privately: they share its pages, and what one writes reaches no other.
"""

import io
import linecache
import marshal
import mmap
import os
import pickle
import sys
from typing import Any, NamedTuple

DESCRIPTOR = 4  # wire.PayloadFD
LENGTH_BYTES = 8

_loading = False


class Header(NamedTuple):
    spans: list[tuple[int, int]]
    """The start and end of each buffer, and last of the pickle."""
    modules: list[str]
    """Frameworks for the zygote to import."""
    argv: list[str]


def read_header() -> Header:
    end = os.fstat(DESCRIPTOR).st_size - LENGTH_BYTES
    length = int.from_bytes(os.pread(DESCRIPTOR, LENGTH_BYTES, end), "little")
    header: Header = pickle.loads(os.pread(DESCRIPTOR, length, end - length))
    return header


def load(header: Header) -> Any:
    global _loading
    contents = memoryview(mmap.mmap(DESCRIPTOR, 0, access=mmap.ACCESS_COPY))
    os.close(DESCRIPTOR)
    *buffers, pickled = (contents[start:end] for start, end in header.spans)
    unpickler = pickle.Unpickler(io.BytesIO(pickled), buffers=buffers)
    _loading = True
    try:
        for setting in unpickler.load():
            setting()
        function = unpickler.load()
        # Plain pickle, as multiprocessing and torch.save use it, looks these up by name.
        vars(sys.modules["__main__"]).update(unpickler.load())
    finally:
        _loading = False
    return function


def code_with_source(marshalled: bytes, lines: list[str]) -> Any:
    """`lines` are those of a notebook's cell, which is no file."""
    code = marshal.loads(marshalled)
    if lines:
        linecache.cache[code.co_filename] = (sum(map(len, lines)), None, lines, code.co_filename)
    return code


def refuse_while_loading() -> None:
    """Otherwise each trial would start the search that it is part of."""
    if _loading:
        raise RuntimeError(
            "a module that the training function needs starts a search as it is imported; "
            'move that call into a function, or under `if __name__ == "__main__":`'
        )
