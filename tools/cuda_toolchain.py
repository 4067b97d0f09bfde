"""What the Go tag `cuda` needs: NVIDIA's header, and something to link with where there is no driver.

`python tools/cuda_toolchain.py COMMAND...` runs a command with both.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIRECTORY = ROOT / "build" / "cuda"
# pyproject.toml asks for the same. gorgonia.org/cu does not compile against CUDA 13.
PACKAGE = "nvidia-cuda-runtime-cu12==12.9.79"


def environment() -> dict[str, str]:
    """The flags name the same directory whatever supplied the header, so that Go's cache holds."""
    if not (DIRECTORY / "libcuda.so").exists():
        _prepare()
    flags = {"CGO_CPPFLAGS": f"-I{DIRECTORY}", "CGO_LDFLAGS": f"-L{DIRECTORY}"}
    return os.environ | {name: f'"{flag}" {os.environ.get(name, "")}' for name, flag in flags.items()}


def _prepare() -> None:
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    (DIRECTORY / "cuda.h").write_bytes(_header().read_bytes())
    compiler = shlex.split(subprocess.check_output(["go", "env", "CC"], text=True))
    declarations = subprocess.check_output([*compiler, "-E", "-P", DIRECTORY / "cuda.h"], text=True)
    functions = sorted(set(re.findall(r"\bCUresult\s+(cu\w+)\s*\(", declarations)))
    # The stub only lends the driver's name to the linker. It is never installed or loaded.
    stub = "".join(f"void {name}(void) {{}}\n" for name in functions)
    link = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-x", "c", "-", "-o", str(DIRECTORY / "libcuda.so")]
    subprocess.run([*compiler, *link], input=stub, text=True, check=True)


def _header() -> Path:
    """A wheel's build has the package as a requirement; elsewhere it is fetched. Its licence forbids a copy here."""
    fetched, inside = DIRECTORY / "package", "nvidia/cuda_runtime/include/cuda.h"
    for place in (*map(Path, sys.path), fetched):
        if (place / inside).exists():
            return place / inside
    if subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", "--target", fetched, PACKAGE]):
        sys.exit(f"building ebbtide needs cuda.h from the package {PACKAGE}, and pip could not install it")
    return fetched / inside


if __name__ == "__main__":
    sys.exit(subprocess.call(sys.argv[1:], env=environment()))
