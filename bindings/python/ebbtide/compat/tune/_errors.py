"""The drop-in's errors."""

from typing import Any, NoReturn


class TuneError(Exception):
    """A search could not go on, or a trial ended with no exception of its own."""


def refuse(name: str, value: Any, reason: str) -> NoReturn:
    raise ValueError(f"ebbtide cannot honour {name}={value!r:.100}: {reason}")
