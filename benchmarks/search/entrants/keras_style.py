"""Declares a space to an `hp` of KerasTuner's or of ebbtide's."""

from typing import Any

from ..space import Param


def declare(hp: Any, param: Param) -> Any:
    condition = {"parent_name": param.parent, "parent_values": list(param.parent_values)} if param.parent else {}
    if param.kind == "choice":
        return hp.Choice(param.name, list(param.levels), **condition)
    number = hp.Int if param.kind == "int" else hp.Float
    return number(param.name, param.low, param.high, sampling="log" if param.log else "linear", **condition)
