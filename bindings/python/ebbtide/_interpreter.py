"""The command that starts one of our Python processes."""

import sys

from ._loader import NATIVE


def python_command(module: str, function: str = "main") -> list[str]:
    """Runs one of our modules with this process's `sys.path`. The user's script is never run again."""
    path = [*(entry for entry in sys.path if isinstance(entry, str)), str(NATIVE.parent.parent)]
    code = f"import sys; sys.path[:] = sys.argv[1:]; from ebbtide.{module} import {function}; {function}()"
    return [sys.executable, "-u", "-c", code, *path]
