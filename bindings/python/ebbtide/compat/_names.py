"""Checks of names that the drop-ins share."""

import dis
import os
import sys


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


def inside(directory: str | os.PathLike[str], name: str, what: str) -> str:
    """Joins a name, which may have several parts, to a directory that it may not leave."""
    relative = os.path.normpath(name)
    if os.path.isabs(relative) or relative.split(os.sep)[0] == os.pardir:
        raise ValueError(f"{what} is {name!r}, which leads out of {directory}; it must be a path inside it")
    return os.path.join(directory, relative).removesuffix(os.sep + os.curdir) or os.sep
