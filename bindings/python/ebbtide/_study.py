"""Ask and tell, for a loop of the user's own."""

import ctypes
import os
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from . import _abi, _calls, _json, _trial
from ._hyperparameters import Scalar
from ._results import Results, directory_text
from ._temporary import TemporaryDirectory
from ._trial import Trial


class Study(Results):
    """A search that you drive: `ask` for a trial, train it, and `tell` its result.

    The arguments are those of `search`. Trials run wherever you run them, so nothing isolates their memory. The
    directory is locked until `ask` returns None, or until `close`, which a `with` block calls.
    """

    def __init__(
        self,
        *,
        max_epochs: int,
        min_epochs: int = 1,
        factor: int = 3,
        direction: str = "min",
        scheduler: str = "hyperband",
        sampler: str = "auto",
        iterations: int | None = None,
        max_trials: int | None = None,
        epoch_budget: int | None = None,
        timeout: float | None = None,
        directory: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        seed: int | None = None,
        initial: Iterable[Mapping[str, Any]] = (),
        retries: int = 0,
        keep_checkpoints: int | str = 5,
        rerun_failed: bool = False,
    ) -> None:
        self._open({name: value for name, value in locals().items() if name not in ("self", "__class__")})

    @classmethod
    def _with_options(cls, options: dict[str, Any]) -> "Study":
        """Takes any of the library's options."""
        study = cls.__new__(cls)
        study._open(options)
        return study

    def _open(self, options: dict[str, Any]) -> None:
        options = {name: int(n) if isinstance(n, float) and n.is_integer() else n for name, n in options.items()}
        options["initial"] = _configurations(options.get("initial"))
        temporary = TemporaryDirectory() if options["directory"] is None else None
        options["directory"] = directory_text(temporary.path if temporary else options["directory"])
        if str(options["keep_checkpoints"]).lower() == "all":
            options["keep_checkpoints"] = -1
        text = _json.encode(options)

        self._native, self._owner = _abi.Handle(), os.getpid()
        self._free = weakref.finalize(self, _free, self._native, self._owner)
        self._stale = self._ended = False
        _calls.call("study_open", text.encode(), self._native)
        super().__init__(_calls.read_json("study_snapshot", self._native), temporary)

    def ask(self) -> Trial | None:
        """The next trial, or None at the end. Raises RuntimeError if it depends on trials not yet told."""
        trial = None if self._ended else self._next()
        if trial is None:
            self._ended = True
            self.close()
        return trial

    def tell(self, trial: Trial, value: float | None = None, *, error: BaseException | str | None = None) -> None:
        """Ends a trial with `value`, or else with its last report. With `error`, the trial has failed."""
        link = getattr(trial, "_link", None)
        if not isinstance(link, _Link) or link.study is not self:
            raise ValueError(f"{trial!r} is not a trial that this study's ask() returned")
        if error is not None:
            cause = _trial.describe(error) if isinstance(error, BaseException) else str(error)
            _calls.call("study_fail", self._handle(), trial.number, cause.encode(errors="replace"))
        else:
            result = None if value is None else ctypes.c_double(_trial.as_number(value, "value"))
            _calls.call("study_tell", self._handle(), trial.number, result)
        self._stale = True

    def close(self) -> None:
        """Releases the directory. Trials not yet told run again when the study resumes. The results stay readable."""
        if not self._free.alive or os.getpid() != self._owner:
            return
        try:
            self._refresh()
            running = self._progress().running
        finally:
            self._free()
        self._about = replace(self._about, open=False)
        if running:
            self._take(_calls.read_json("study_load", bytes(self.directory)))

    def __enter__(self) -> "Study":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        """A copy has the results so far, and cannot ask or tell."""
        self._refresh()
        kept = ("directory", "seed", "_trials", "_best", "_about", "_temporary")
        return object.__new__, (Results,), {name: getattr(self, name) for name in kept}

    def _next(self) -> Trial | None:
        native = _abi.Trial()
        status = _calls.call("study_ask", self._handle(), native, ctypes.sizeof(native))
        self._stale = True
        if status == _abi.PENDING:
            raise RuntimeError("the next trial depends on trials that are still running; tell their results first")
        if status == _abi.DONE:
            return None
        fields = {name: getattr(native, name) for name, *_ in native._fields_}
        assignment = {name: value.decode() if isinstance(value, bytes) else value for name, value in fields.items()}
        return Trial(assignment, _Link(self, native.number))

    def _handle(self) -> _abi.Handle:
        if os.getpid() != self._owner:
            raise RuntimeError(
                "a Study works only in the process that opened it; send results back and tell them there"
            )
        if not self._free.alive:
            raise ValueError("the study is closed")
        return self._native

    def _progress(self) -> _abi.Progress:
        return _calls.read_struct("study_progress", _abi.Progress, self._handle())

    def _refresh(self) -> None:
        if self._stale and self._free.alive:
            self._stale = False
            self._take(_calls.read_json("study_snapshot", self._handle()))


def _configurations(initial: Any) -> list[dict[str, Any]]:
    listed = isinstance(initial, Iterable) and not isinstance(initial, Mapping | str)
    configurations = list(initial) if listed else []
    if not all(isinstance(values, Mapping) for values in configurations) or not (listed or initial is None):
        raise TypeError(f'initial is {initial!r}; it must be a list of dicts, such as [{{"rate": 0.01}}]')
    for index, values in enumerate(configurations):
        for name, value in values.items():
            _json.encode({str(name): value}, f"in initial[{index}], ")
    return [dict(values) for values in configurations]


def _free(handle: _abi.Handle, owner: int) -> None:
    if handle.id and os.getpid() == owner:
        _calls.call("study_free", handle)


class _Link:
    def __init__(self, study: Study, number: int) -> None:
        self.study, self._number = study, number

    def declare(self, declaration: str) -> Scalar | None:
        value: Scalar | None = _calls.read_json(
            "study_declare", self.study._handle(), self._number, declaration.encode()
        )
        return value

    def report(self, value: float) -> bool:
        return _calls.call("study_report", self.study._handle(), self._number, value) == _abi.DONE
