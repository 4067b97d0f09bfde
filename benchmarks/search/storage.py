"""A table on disk: a row of validation losses for each configuration, NaN once it has diverged."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Curves = NDArray[np.float64]

FOLDER = Path(__file__).resolve().parent / "tables"
LEAST, MOST = 1e-3, 1e4  # a loss above MOST has diverged
STEPS = 4000  # to a factor of e, so a loss is kept to about four digits
DIVERGED = 0xFFFF


def save(name: str, curves: Curves) -> None:
    assert not (curves < LEAST).any()
    diverged = np.logical_or.accumulate(~(curves <= MOST), axis=1)
    codes = np.where(diverged, DIVERGED, np.rint(STEPS * np.log(curves / LEAST))).astype(np.uint16)
    changes = np.diff(codes, axis=1, prepend=np.uint16(0)).T  # these, split into bytes, compress best
    np.savez_compressed(FOLDER / f"{name}.npz", high=(changes >> 8).astype(np.uint8), low=changes.astype(np.uint8))


def load(name: str) -> Curves:
    with np.load(FOLDER / f"{name}.npz") as file:
        changes = file["high"].astype(np.uint16) << 8 | file["low"]
    codes = np.cumsum(changes.T, axis=1, dtype=np.uint16)
    return np.where(codes == DIVERGED, np.nan, LEAST * np.exp(codes / STEPS))
