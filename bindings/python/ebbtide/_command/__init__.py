"""The command `ebbtide`. Each subcommand is a module with an `add_to` that declares it."""

import argparse
import signal

from . import config, doctor, run, show


def main() -> int:
    parser = argparse.ArgumentParser(prog="ebbtide", description="Tools for ebbtide's fits and searches.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in config, doctor, run, show:
        command.add_to(commands)
    arguments = parser.parse_args()
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as a script's `&` sets it
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # works even in a call that hangs; our helpers end with us
    status: int = arguments.run(arguments)
    return status
