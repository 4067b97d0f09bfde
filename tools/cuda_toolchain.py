"""What the Go tag `cuda` needs: NVIDIA's header, and something to link with where there is no driver.

`python tools/cuda_toolchain.py COMMAND...` runs a command with both.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

# pyproject.toml asks for the same. gorgonia.org/cu does not compile against CUDA 13.
PACKAGE, VERSION = "nvidia-cuda-runtime-cu12==12.9.79", "12090"


def environment() -> dict[str, str]:
    """The files are kept with Go's cache, which is of no use to a build that names them by another path."""
    directory = Path(_go_setting("GOCACHE")) / f"ebbtide-cuda-{VERSION}"
    if not (directory / "libcuda.so").exists():
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as name:
            work = Path(name)
            (work / "cuda.h").write_bytes(_header(work))
            _link_stub(work)
            for finished in "cuda.h", "libcuda.so":
                (work / finished).replace(directory / finished)
    flags = {"CGO_CPPFLAGS": f'"-I{directory}"', "CGO_LDFLAGS": f'"-L{directory}"'}
    if _has_sysroot():
        # gorgonia.org/cu names this machine's own directories, whose newer glibc must not come first.
        flags["CGO_CPPFLAGS"] += " -idirafter /usr/include"
        flags["CGO_LDFLAGS"] += " -L=/usr/lib64 -L=/lib64"
    return os.environ | {name: f"{value} {os.environ.get(name, '')}" for name, value in flags.items()}


def _has_sysroot() -> bool:
    return bool(subprocess.run([*shlex.split(_go_setting("CC")), "-print-sysroot"], capture_output=True).stdout.strip())


def _go_setting(name: str) -> str:
    return subprocess.check_output(["go", "env", name], text=True).strip()


def _header(work: Path) -> bytes:
    """A wheel's build has the package as a requirement; elsewhere it is fetched. Its licence forbids a copy here."""
    inside = "nvidia/cuda_runtime/include/cuda.h"
    for path in (Path(place) / inside for place in sys.path):
        if path.exists() and f"#define CUDA_VERSION {VERSION}".encode() in path.read_bytes():
            return path.read_bytes()
    if subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", "--target", work, PACKAGE]):
        sys.exit(f"building ebbtide needs cuda.h from the package {PACKAGE}, and pip could not install it")
    return (work / inside).read_bytes()


def _link_stub(work: Path) -> None:
    """It only lends the driver's names to the linker, and is never installed or loaded."""
    compiler = shlex.split(_go_setting("CC"))
    declarations = subprocess.check_output([*compiler, "-E", "-P", work / "cuda.h"], text=True)
    functions = sorted(set(re.findall(r"\bCUresult\s+(cu\w+)\s*\(", declarations)))
    link = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-x", "c", "-", "-o", str(work / "libcuda.so")]
    source = "".join(f"void {name}(void) {{}}\n" for name in functions)
    subprocess.run([*compiler, *link], input=source, text=True, check=True)


if __name__ == "__main__":
    sys.exit(subprocess.call(sys.argv[1:], env=environment()))
