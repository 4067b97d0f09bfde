"""Builds the library and its two helper programs into a directory. setup.py and the Makefile share it."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIBRARY = "libebbtide.so.1"


def build(directory: Path) -> None:
    _require_tools()
    directory = directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    script = ROOT / "capi" / "exports.map"
    linker = f"-s -extldflags '-Wl,-soname,{LIBRARY} \"-Wl,--version-script={script}\"'"
    _go_build(directory / LIBRARY, "./capi", ["-buildmode=c-shared", f"-ldflags={linker}"], os.environ)
    # Each helper names many functions that an older driver lacks, and that it never calls.
    lazily = "-ldflags=-s -extldflags -Wl,-z,lazy"
    _go_build(directory / "ebbtide-agent", "./cmd/ebbtide-agent", [lazily], os.environ)
    cuda = runpy.run_path(str(ROOT / "tools" / "cuda_toolchain.py"))["environment"]()
    _go_build(directory / "ebbtide-gpu", "./cmd/ebbtide-gpu", ["-tags=cuda", lazily], cuda)
    for generated_header in directory.glob("libebbtide*.h"):
        generated_header.unlink()


def _require_tools() -> None:
    if sys.platform != "linux":
        sys.exit("ebbtide runs on Linux only; on Windows, use WSL")
    if not shutil.which("go"):
        sys.exit("building ebbtide needs Go 1.26 or later, and `go` is not in PATH; see https://go.dev/dl/")
    compiler = subprocess.check_output(["go", "env", "CC"], text=True).strip()
    if not shutil.which(shlex.split(compiler)[0]):
        sys.exit(f"building ebbtide needs a C compiler, and `{compiler}` is not in PATH; install gcc, or set CC")


def _go_build(output: Path, package: str, flags: list[str], env: Mapping[str, str]) -> None:
    command = ["go", "build", "-trimpath", "-buildvcs=false", *flags, "-o", str(output), package]
    if subprocess.call(command, cwd=ROOT, env={**env, "CGO_ENABLED": "1"}):
        sys.exit(f"go could not build {package}; its messages are above")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
