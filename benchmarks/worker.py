"""Times one Python library for entrants.py, which describes the conversation. The arguments: adapter, package."""

import contextlib
import importlib
import importlib.metadata
import json
import logging
import os
import signal
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from adapters import Method
from problem import Problem

WARMING_TOL = {"float64": 1e-5, "float32": 1e-1}  # tight enough to enter every loop, yet within reach


def miniature(problem: Problem) -> Problem:
    """The same types and layout, so that a JIT compiles on it what the real problem will run."""
    X = problem.X[:5000, :100] if problem.is_sparse else np.array(problem.X[:300, :20], order="K")
    return replace(problem, X=X, y=problem.y[: X.shape[0]], alphas=problem.alphas[:3] / 10)


class Overtime(BaseException):
    """Ends a fit as soon as it is back in Python, which spares the process and what its JIT has compiled."""


def interrupt(*_: object) -> None:
    raise Overtime


def timed(method: Method, problem: Problem, tol: float, cap: float, folder: Path) -> dict[str, Any]:
    # An interrupted cross-validation would lose its warm pool of processes, and pay for another in its next fit.
    signal.setitimer(signal.ITIMER_REAL, 0 if problem.folds else cap)
    try:
        started = time.perf_counter()
        answer = method(problem, tol)
        seconds = time.perf_counter() - started
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    if seconds >= cap and not problem.folds:
        raise Overtime  # adelie swallows the interruption, and returns a part of its path
    np.asarray(answer.coefs, np.float64).tofile(folder / "coefs")
    np.asarray(answer.intercepts, np.float64).tofile(folder / "intercepts")
    if answer.chosen_alpha is None:
        return {"seconds": seconds}
    return {"seconds": seconds, "chosen_alpha": float(answer.chosen_alpha), "cv_errors": answer.cv_errors.tolist()}


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # a library's own prints must not pass for replies
    adapter = importlib.import_module(f"adapters.{sys.argv[1]}")
    warnings.simplefilter("ignore")  # accuracy is judged by the objective
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGALRM, interrupt)
    for line in sys.stdin:
        request = json.loads(line)
        if "load" in request:
            folder = Path(request["load"])
            problem = Problem.load(folder)
            methods: dict[str, Method] = adapter.methods(problem)
            for method in methods.values():
                with contextlib.suppress(Exception):  # the real run reports it
                    method(miniature(problem), WARMING_TOL[problem.X.dtype.name])
            reply: dict[str, Any] = {"methods": list(methods), "version": importlib.metadata.version(sys.argv[2])}
        else:
            try:
                reply = timed(methods[request["method"]], problem, request["tol"], request["cap"], folder)
            except Overtime:
                reply = {"overtime": True}
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}".partition("\n")[0]}
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    main()
