"""`ebbtide doctor`."""

import argparse


def add_to(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("doctor", help="check this machine")
    parser.add_argument("--gpu", action="store_true", required=True, help="check each GPU's kernels, freeing and speed")
    parser.add_argument("--rows", type=_rows, default=100_000, help="of the data that is timed (default: %(default)s)")
    parser.set_defaults(run=_run)


def _rows(text: str) -> int:
    if not text.isdecimal() or int(text) < 1000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1000")
    return int(text)


def _run(arguments: argparse.Namespace) -> int:
    from . import gpu_checks  # scikit-learn is slow to import, and --help has no use for it

    return 0 if gpu_checks.check_all(arguments.rows) else 1
