"""The command line: `python -m jax_ops COMMAND`."""

import argparse
import importlib
import signal
import sys

from jax_ops.cli.options import UsageError

COMMANDS = {
    "demo": "a short tour beside jax.numpy",
    "run": "run a script with every jit call fused",
    "info": "versions, and the backends in use",
    "bench": "speed beside XLA, NumPy and PyTorch",
    "accuracy": "worst errors against MPFR, beside stock JAX's",
    "digest": "check that this machine gives the shipped bits",
}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m jax_ops")
    commands = parser.add_subparsers(dest="command", required=True)
    parsers = {name: commands.add_parser(name, help=text) for name, text in COMMANDS.items()}
    # Only the chosen command is imported, since some need optional packages.
    name = parser.parse_args(arguments[:1]).command
    command = importlib.import_module(f"jax_ops.cli.{name}")
    parsers[name].description = command.__doc__
    command.add_arguments(parsers[name])
    try:
        status: int = command.run(parsers[name].parse_args(arguments[1:]))
    except UsageError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 2
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # No traceback when piped into `head`.
    sys.exit(main(sys.argv[1:]))
