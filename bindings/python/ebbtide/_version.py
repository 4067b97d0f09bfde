"""The release, which only the package's metadata states."""

import importlib.metadata


def version() -> str:
    try:
        return importlib.metadata.version("ebbtide")
    except importlib.metadata.PackageNotFoundError:
        return "from a source tree"
