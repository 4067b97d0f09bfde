"""The package as users get it, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent


def run(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """A commit of the working tree."""
    copy = tmp_path / "the source"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for command in "init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m test":
        run("git", *command.split(), cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed(source, repository, tmp_path, fake_gpu):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, repository)  # by way of the sdist
        (requirement,) = tmp_path.glob("ebbtide-*-py3-none-linux_*.whl")
    else:
        requirement = f"git+{repository.as_uri()}"
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    # The dependencies are borrowed, to save installing them again.
    (packages,) = (tmp_path / "env" / "lib").glob("*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    demo = shutil.copy(ROOT / "examples" / "demo.py", tmp_path)
    shutil.rmtree(repository)

    bare = {"cwd": tmp_path, "env": {**os.environ, "PATH": ""}}
    assert run(python, "-c", "import ebbtide; print(ebbtide.__file__)", **bare).startswith(str(packages))
    output = run(python, demo, "--fits", "3", "--max-epochs", "9", **bare)
    assert float(re.search(r"validation accuracy of ([\d.]+)", output)[1]) > 0.9

    native = sorted(path.name for path in (packages / "ebbtide" / "_native").iterdir())
    assert {"ebbtide-agent", "ebbtide-gpu", "libebbtide.so.1"} < set(native)
    if source == "wheel":
        with tarfile.open(next(tmp_path.glob("ebbtide-*.tar.gz"))) as sdist:
            assert [name for name in sdist.getnames() if re.search(r"fakegpu|libcuda|cuda\.h", name)] == []
        bare["env"] |= fake_gpu(1 << 30).env
        report = run(python.with_name("ebbtide"), "doctor", "--gpu", "--rows", "1000", **bare)
        assert re.findall(r"^  ok +(\w+)", report, re.MULTILINE) == ["kernels", "fits", "freeing", "speed"]


def test_building_without_go_says_so(tmp_path):
    command = [sys.executable, ROOT / "tools" / "build_native.py", tmp_path]
    assert "needs Go" in subprocess.run(command, env={"PATH": ""}, capture_output=True, text=True).stderr


def test_the_library_exports_what_its_headers_declare():
    headers = (ROOT / "include" / "ebbtide.h").read_text() + (ROOT / "capi" / "private.h").read_text()
    symbols = run("nm", "-D", "--defined-only", ROOT / "bindings/python/ebbtide/_native/libebbtide.so.1")
    declared = set(re.findall(r"^\w.*?\b(ebb_\w+)\(", headers, re.MULTILINE))
    assert set(re.findall(r" [^A] (\w+)", symbols)) == declared
