"""Writes the payload that `_payload` describes."""

import contextlib
import io
import linecache
import marshal
import mmap
import os
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any

import cloudpickle

from . import _arrays, _calls, _frameworks, _linux, _payload
from ._culprit import find_culprit

_SHARED_FROM_BYTES = 4096
_WRITE_BYTES = 64 << 20  # Ctrl-C is seen between writes


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        self.buffers: list[memoryview] = []
        self.from_main: dict[str, Any] = {}
        buffers = self.buffers  # a callback that held self would keep them until a collection

        def keep_in_pickle(buffer: pickle.PickleBuffer) -> bool:
            if small := buffer.raw().nbytes < _SHARED_FROM_BYTES:
                return small
            buffers.append(buffer.raw())
            return False

        super().__init__(file, protocol=5, buffer_callback=keep_in_pickle)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):  # cloudpickle would drop the file's name, which tracebacks need
            cell = [] if os.path.exists(value.co_filename) else linecache.getlines(value.co_filename)
            return _payload.code_with_source, (marshal.dumps(value), cell)
        name = value.__name__ if isinstance(value, type | types.FunctionType) else ""
        if name and getattr(sys.modules["__main__"], name, None) is value:
            self.from_main[name] = value
        return _arrays.reduce(value) or _frameworks.reduce_dataset(value) or super().reducer_override(value)


@contextlib.contextmanager
def pack(function: Any) -> Iterator[int]:
    """Yields the descriptor of a sealed payload."""
    descriptor = _linux.memory_file("ebbtide-payload")
    try:
        _write(descriptor, _serialize(function))
        _linux.seal(descriptor)
        yield descriptor
    finally:
        os.close(descriptor)


def _serialize(function: Any) -> list[memoryview]:
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(_frameworks.settings())
        pickler.dump(function)
        pickler.dump(dict(pickler.from_main))
    except MemoryError:
        raise
    except Exception as error:
        name = getattr(function, "__name__", type(function).__name__)
        path, culprit = find_culprit(name, function, _can_pickle)
        raise TypeError(
            f"cannot send {name} to a trial: {path} is a {type(culprit).__name__}, which cannot be pickled "
            f"({error}); create it inside the function"
        ) from error
    return [*pickler.buffers, file.getbuffer()]


def _can_pickle(value: Any) -> bool:
    try:
        _Pickler(io.BytesIO()).dump(value)
    except Exception:
        return False
    return True


def _write(descriptor: int, buffers: list[memoryview]) -> None:
    _calls.call("private_check_room", sum(buffer.nbytes for buffer in buffers))
    spans = []
    with open(descriptor, "wb", closefd=False) as file:
        for buffer in buffers:
            start = file.seek(-file.tell() % mmap.PAGESIZE, os.SEEK_CUR)
            for at in range(0, buffer.nbytes, _WRITE_BYTES):
                file.write(buffer[at : at + _WRITE_BYTES])
            spans.append((start, file.tell()))
        header = pickle.dumps(_payload.Header(spans, _frameworks.imported(), sys.argv))
        file.write(header + len(header).to_bytes(_payload.LENGTH_BYTES, "little"))
