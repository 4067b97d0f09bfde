"""Adds the Go library and its helper programs to the wheel that pyproject.toml describes."""

import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent


class BuildWithNative(build_py):
    def run(self) -> None:
        sys.path.insert(0, str(ROOT / "tools"))
        import build_native

        super().run()
        packages = ROOT / "bindings" / "python" if self.editable_mode else Path(self.build_lib)
        build_native.build(packages / "ebbtide" / "_native")


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    """The library is loaded with ctypes, so only the platform matters."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(distclass=NativeDistribution, cmdclass={"build_py": BuildWithNative, "bdist_wheel": WheelForAnyPython})
