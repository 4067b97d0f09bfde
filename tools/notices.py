"""Gathers the licences of the Go code that is linked into the binaries, which must travel with them."""

import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from layout import ROOT

_LEGAL_FILE = re.compile(r"LICEN[CS]E|COPYING|NOTICE|PATENTS|THIRD_PARTY", re.IGNORECASE)
_MODULE = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"
_PREFACE = """\
ebbtide's library and helper programs contain the Go modules below. They also contain Go's runtime and
standard library, whose copyright and licence are those shown for golang.org/x/sys.
"""


def gather(packages: Iterable[str], env: Mapping[str, str]) -> str:
    command = ["go", "list", "-deps", "-buildvcs=false", "-tags=cuda", "-f", _MODULE, *packages]
    sections = [_PREFACE]
    for line in sorted(set(subprocess.check_output(command, cwd=ROOT, env=env, text=True).splitlines()) - {""}):
        module, directory = line.split("\t")
        if not (files := _legal_files(Path(directory))):
            sys.exit(f"{module} has no licence file, so it cannot be linked in")
        sections += [f"==== {module}: {file.name} ====\n\n{file.read_text('utf-8', 'replace')}" for file in files]
    return "\n".join(sections)


def _legal_files(module: Path) -> list[Path]:
    named = [path for path in module.iterdir() if _LEGAL_FILE.match(path.name)]
    return sorted(file for path in named for file in (path.iterdir() if path.is_dir() else [path]))
