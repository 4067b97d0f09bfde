"""The commands are Go's, and tested there. Here: Python hands them everything, and gets out of the way."""

import json
import re
import subprocess
import sys
from pathlib import Path

EBBTIDE = [sys.executable, "-m", "ebbtide"]


def test_run_gets_its_arguments_untouched_and_takes_pythons_place():
    script = 'printf "%s " "$@"; grep SigIgn /proc/self/status; exit 3'
    command = ["sh", "-c", script, "sh", "--", "-h", "--timeout", "--he", "--version"]
    plain = subprocess.run(command, capture_output=True, text=True)
    ran = subprocess.run([*EBBTIDE, "run", "--timeout", "60", "--", *command], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (3, plain.stdout)
    assert "came back" in ran.stderr


def test_the_version_is_the_projects():
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    version = re.search(r'^version = "(.*)"', project, re.MULTILINE)[1]
    assert subprocess.check_output([*EBBTIDE, "--version"], text=True) == f"ebbtide {version}\n"


def test_the_doctors_parts_add_up_and_raise_no_false_alarm():
    report = json.loads(subprocess.check_output([*EBBTIDE, "doctor", "--json"]))
    assert abs(sum(report["memory"]["parts"].values()) / report["memory"]["total"] - 1) < 0.02
    assert "unaccounted" not in [advice["topic"] for advice in report["advice"]]
