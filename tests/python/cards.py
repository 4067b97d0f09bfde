"""What the tests of GPU fits and contexts share."""

import os

import psutil

# `make test-gpu` sets this. Tests then use the machine's own driver, or skip if they need the fake's controls.
REAL = os.environ.get("EBBTIDE_TEST_GPU") == "real"


def helpers():
    return [child for child in psutil.Process().children() if child.name() == "ebbtide-gpu"]
