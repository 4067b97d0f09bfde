"""Python values as the JSON that the library reads."""

import json
import math
from typing import Any


def plain(value: Any) -> Any:
    """numpy's scalars as Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def encode(fields: dict[str, Any], context: str = "") -> str:
    """Leaves out what is None, and names a field that JSON cannot carry."""
    parts = []
    for name, value in fields.items():
        if value is None:
            continue
        try:
            parts.append(f'"{name}": {json.dumps(value, allow_nan=False, default=_convert)}')
        except ValueError:
            raise ValueError(f"{context}{name} is {value!r}; it must be finite") from None
        except TypeError:
            raise TypeError(f"{context}{name} is {value!r}; it must be a number, text or a boolean") from None
    return "{" + ", ".join(parts) + "}"


def number(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def _convert(value: Any) -> Any:
    if (converted := plain(value)) is value:
        raise TypeError
    return converted
