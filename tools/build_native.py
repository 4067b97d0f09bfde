"""Builds the library, its two helper programs and the files for C hosts into a directory.

setup.py and the Makefile share it.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import cuda_toolchain
import layout
import notices
from layout import AGENT, GPU_HELPER, LIBRARY, ROOT


def build(directory: Path) -> None:
    _require_tools()
    directory = directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    script = ROOT / "capi" / "exports.map"
    linker = f"-ldflags=-s -extldflags '-Wl,-soname,{LIBRARY} \"-Wl,--version-script={script}\"'"
    _go_build(directory / LIBRARY, "./capi", ["-buildmode=c-shared", linker, _header_flag()], os.environ)
    for generated_header in directory.glob("libebbtide*.h"):
        generated_header.unlink()
    # Each helper names many functions that an older driver lacks, and that it never calls.
    lazily = "-ldflags=-s -extldflags -Wl,-z,lazy"
    _go_build(directory / AGENT, f"./cmd/{AGENT}", [lazily], os.environ)
    _go_build(directory / GPU_HELPER, f"./cmd/{GPU_HELPER}", ["-tags=cuda", lazily], cuda_toolchain.environment())
    layout.complete(directory, notices.gather(["./capi", "./cmd/..."], _with_cgo(os.environ)))


def _header_flag() -> str:
    """Go's cache misses a change to a header outside the package. This flag has no effect, but is in the key."""
    return f"-gcflags=-D={hashlib.sha256((ROOT / 'include' / 'ebbtide.h').read_bytes()).hexdigest()}"


def _with_cgo(env: Mapping[str, str]) -> dict[str, str]:
    return {**env, "CGO_ENABLED": "1"}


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
    if subprocess.call(command, cwd=ROOT, env=_with_cgo(env)):
        sys.exit(f"go could not build {package}; its messages are above")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
