"""A study as a pandas DataFrame."""

from typing import TYPE_CHECKING, Any

from . import summary, words

if TYPE_CHECKING:
    from .._results import Results

_COLUMNS = {
    "config_id": "int64",
    "state": "string",
    "value": "float64",
    "start_epoch": "int64",
    "end_epoch": "int64",
    "seconds": "float64",
    "peak_memory": "Int64",
    "error": "string",
}
# These have room for a parameter that a trial lacks, so whole numbers and booleans stay what they are.
_NULLABLE: dict[type, str] = {bool: "boolean", int: "Int64", float: "float64", str: "string"}


def study_frame(study: "Results") -> Any:
    pandas = words.require("pandas", "to_dataframe")
    trials = study.trials
    index = pandas.Index([trial.number for trial in trials], dtype="int64", name="number")
    columns = {name: pandas.Series([getattr(t, name) for t in trials], index, kind) for name, kind in _COLUMNS.items()}
    for name in summary.parameters(study):
        values = [trial.params.get(name) for trial in trials]
        kinds = {type(value) for value in values if value is not None}
        kinds = {float} if kinds == {int, float} else kinds
        columns[f"param_{name}"] = pandas.Series(values, index, _NULLABLE[kinds.pop()] if len(kinds) == 1 else object)
    return pandas.DataFrame(columns)
