"""The command `ebbtide`. Each subcommand is a module with an `add_to` that declares it."""

import argparse
import signal
from typing import NoReturn

from . import config, doctor, run, show


class _Version(argparse.Action):
    """argparse's own action needs the text beforehand, and reading the metadata would slow every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from .._version import version

        print("ebbtide", version())
        parser.exit()


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="ebbtide", description="Tools for ebbtide's fits and searches.", allow_abbrev=False
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in config, doctor, run, show:
        command.add_to(commands)
    arguments = parser.parse_args()
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as a script's `&` sets it
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # works even in a call that hangs; our helpers end with us
    status: int = arguments.run(arguments)
    return status
