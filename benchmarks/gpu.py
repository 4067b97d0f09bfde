"""Times fits on the first GPU against the CPU, to find where the GPU starts to pay. `make test-gpu` runs it."""

import argparse
import time
from typing import Any

import numpy as np

import ebbtide

SHAPES = [(2_000, 1_000), (20_000, 200), (1_000_000, 50), (200_000, 1_000), (50_000, 4_000)]


def seconds(model: Any, X: Any, y: Any, device: Any) -> float:
    model.set_params(device=device)
    times = []
    for _ in range(3):
        began = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - began)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows and the columns")
    scale, random = parser.parse_args().scale, np.random.default_rng(0)
    with ebbtide.gpu.context() as context:
        print(*ebbtide.gpu.devices()[:1], "", sep="\n")
        print("| Fit | Rows x columns | CPU (s) | GPU (s) | Finished by the CPU |\n|---|---|---|---|---|")
        for shape in SHAPES:
            rows, columns = (max(10, round(size * scale)) for size in shape)
            X = random.standard_normal((rows, columns))
            y = X[:, :10].sum(axis=1) + random.logistic(size=rows)
            for model, target in (
                (ebbtide.Lasso(0.01), y),
                (ebbtide.Ridge(), y),
                (ebbtide.LassoCV(alphas=30), y),
                (ebbtide.LogisticRegression(), y > 0),
            ):
                before = context.memory().redone
                on_cpu, on_gpu = (seconds(model, X, target, device) for device in ("cpu", context))
                cells = type(model).__name__, f"{rows:,} x {columns:,}", f"{on_cpu:.3f}", f"{on_gpu:.3f}"
                print("|", " | ".join(cells), f"| {context.memory().redone - before} of 3 |", flush=True)


if __name__ == "__main__":
    main()
