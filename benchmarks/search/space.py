"""Search spaces, in terms that every entrant can translate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Config = dict[str, Any]


@dataclass(frozen=True)
class Param:
    """A number may be anything from the first level to the last. A table holds curves for the levels alone."""

    name: str
    kind: Literal["float", "int", "choice"]
    levels: Sequence[Any]
    log: bool = False
    parent: str | None = None
    parent_values: tuple[Any, ...] = ()

    @property
    def low(self) -> Any:
        return self.levels[0]

    @property
    def high(self) -> Any:
        return self.levels[-1]

    def is_active(self, config: Config) -> bool:
        return self.parent is None or config.get(self.parent) in self.parent_values

    def nearest_level(self, value: Any) -> Any:
        if self.kind == "choice":
            return value
        return min(self.levels, key=lambda level: abs(math.log(level / value) if self.log else level - value))


Space = Sequence[Param]  # parents come before their children


def log_levels(low: float, high: float, count: int) -> list[float]:
    return [float(f"{low * (high / low) ** (i / (count - 1)):.3g}") for i in range(count)]


def draw(space: Space, value_of: Callable[[Param], Any]) -> Config:
    """Asks for the value of each active parameter in turn."""
    config: Config = {}
    for param in space:
        if param.is_active(config):
            config[param.name] = value_of(param)
    return config


def grid(space: Space) -> list[Config]:
    """Every combination of levels, in the order of a table's rows."""
    configs: list[Config] = [{}]
    for param in space:
        grown = []
        for config in configs:
            grown += [config | {param.name: level} for level in param.levels] if param.is_active(config) else [config]
        configs = grown
    return configs
