"""Ray's default search algorithm, which is the only one here."""

from typing import Any

from .._errors import refuse

__all__ = ["BasicVariantGenerator"]


class BasicVariantGenerator:
    """Goes through the grid `num_samples` times, and draws the rest. `random_state` is the study's seed."""

    def __init__(
        self,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        max_concurrent: int = 0,
        constant_grid_search: bool = False,
        random_state: Any = None,
    ) -> None:
        if constant_grid_search:
            refuse("constant_grid_search", constant_grid_search, "every trial draws its own values")
        self._points = list(points_to_evaluate or ())
        self._max_concurrent = max_concurrent
        self._seed = int(random_state.random() * 2**53) if hasattr(random_state, "random") else random_state
