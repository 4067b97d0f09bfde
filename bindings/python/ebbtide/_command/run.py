"""`ebbtide run`. The agent does all of it, and reads the options too."""

import argparse
import sys

from .agent import become_agent


def add_to(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    # No argument can start with a NUL, so none is taken for an option.
    parser = commands.add_parser(
        "run", help="run a program, end what it leaves behind, and report its memory", add_help=False, prefix_chars="\0"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER)
    parser.set_defaults(run=lambda _: become_agent(*sys.argv[1:]))  # argparse would drop a "--"
