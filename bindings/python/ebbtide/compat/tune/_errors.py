"""The drop-in's errors."""

import dis
import sys
from typing import Any, NoReturn


class TuneError(Exception):
    """A search could not go on, or a trial ended with no exception of its own."""


def refuse(name: str, value: Any, reason: str) -> NoReturn:
    raise ValueError(f"ebbtide cannot honour {name}={value!r:.100}: {reason}")


def absent(module: str, name: str, hint: str | None) -> Exception:
    """What a module's `__getattr__` raises.

    `from module import name` drops the text of an AttributeError, while `hasattr` lets an ImportError through.
    """
    asker = sys._getframe(1).f_back
    importing = asker and asker.f_code.co_code[asker.f_lasti] == dis.opmap["IMPORT_FROM"]
    text = f"module {module!r} has no attribute {name!r}"
    if not hint or name.startswith("_"):
        return AttributeError(text)
    return (ImportError if importing else AttributeError)(f"{text}; {hint}")
