"""include/ebbtide.h and capi/private.h, in ctypes."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

VERSION = 1

OK, PENDING, DONE = 0, 1, 2
INVALID_ARGUMENT, BUFFER_TOO_SMALL, OUT_OF_MEMORY, SYSTEM_ERROR = 3, 5, 6, 12
FLOAT64, FLOAT32 = 0, 1
ROW_MAJOR, COL_MAJOR = 0, 1


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Handle(ctypes.Structure):
    _fields_ = _fields(c_uint64, "id")


class Ledger(ctypes.Structure):
    _fields_ = _fields(c_int64, "live_bytes peak_bytes live_handles rss")


class Problem(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("x", c_void_p),
        *_fields(c_size_t, "x_len rows cols stride"),
        *_fields(c_int32, "x_type x_order"),
        ("y", c_void_p),
        *_fields(c_size_t, "y_len targets"),
        ("weights", c_void_p),
        ("weights_len", c_size_t),
    )


class FitOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *_fields(c_double, "alpha l1_ratio tol"),
        *_fields(c_int64, "max_iter threads"),
        *_fields(c_int32, "fit_intercept positive"),
        ("start", c_void_p),
        ("start_len", c_size_t),
    )


class FitResult(ctypes.Structure):
    _fields_ = _fields(c_double, "intercept gap") + _fields(c_int64, "iterations converged")


class Trial(ctypes.Structure):
    _fields_ = (
        *_fields(c_int64, "number config_id start_epoch end_epoch seed"),
        *_fields(ctypes.c_char * 4096, "directory checkpoint resume_from"),
    )


class Progress(ctypes.Structure):
    _fields_ = _fields(c_int64, "finished running failed planned") + _fields(c_double, "best")


_TEXT = (c_char_p, c_size_t, POINTER(c_size_t))

# The arguments of each fallible function, less its prefix and its error.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "memory": (POINTER(Ledger), c_size_t),
    "job_wait": (Handle, c_double),
    "job_free": (POINTER(Handle),),
    "job_model": (Handle, POINTER(Handle)),
    "fit_start": (POINTER(Problem), POINTER(FitOptions), POINTER(Handle)),
    "model_coef": (Handle, c_void_p, c_size_t),
    "model_result": (Handle, c_size_t, POINTER(FitResult), c_size_t),
    "model_free": (POINTER(Handle),),
    "study_open": (c_char_p, POINTER(Handle)),
    "study_ask": (Handle, POINTER(Trial), c_size_t),
    "study_declare": (Handle, c_int64, c_char_p, *_TEXT),
    "study_report": (Handle, c_int64, c_double),
    "study_tell": (Handle, c_int64, POINTER(c_double)),
    "study_fail": (Handle, c_int64, c_char_p),
    "study_progress": (Handle, POINTER(Progress), c_size_t),
    "study_snapshot": (Handle, *_TEXT),
    "study_load": (c_char_p, *_TEXT),
    "study_free": (POINTER(Handle),),
    "private_run_start": (Handle, c_char_p, c_char_p, c_int32, c_int32, POINTER(Handle)),
    "private_notice": (Handle, c_double, *_TEXT),
    "private_notice_handled": (Handle,),
    "private_check_run": (c_char_p,),
    "private_normalize": (c_char_p, *_TEXT),
    "private_check_room": (c_int64,),
}


def declare(library: ctypes.CDLL) -> None:
    for name, arguments in SIGNATURES.items():
        function = getattr(library, f"ebb_{name}")
        function.argtypes, function.restype = (*arguments, POINTER(c_void_p)), c_int32
    library.ebb_error_message.argtypes, library.ebb_error_message.restype = (c_void_p,), c_char_p
    library.ebb_error_free.argtypes, library.ebb_error_free.restype = (POINTER(c_void_p),), None
