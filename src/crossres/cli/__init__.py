"""The command line. Each command imports what it needs only when it runs."""

import argparse
import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from crossres import __version__

# Notices that users cannot act on. They are silenced here, so in workers too.
warnings.filterwarnings("ignore", "`torch.jit.script`", FutureWarning)  # on importing PyG
warnings.filterwarnings("ignore", "Sparse CSR tensor support")  # on a product of two sparse matrices

COMMANDS = {
    "run": "run an experiment; takes Hydra's overrides and flags",
    "predict": "predict for the molecules or the mesh in a file, as CSV",
    "compare": "measure how far apart two graphs are",
    "report": "write tables, figures and one HTML page from stored results",
    "publish": "upload stored results to W&B, with the dashboard",
}


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would list all that it has not freed
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if argv is None:  # torch and PyG make a million lasting objects, which the collector would walk again and again
        gc.set_threshold(100_000)
        atexit.register(_skip_last_collection)
    parser = argparse.ArgumentParser(prog="crossres", description="Graph networks that work across resolutions.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name] and name != "run":
            import_module(f"crossres.cli.{name}").add_arguments(command)
    try:
        if arguments[:1] == ["run"]:  # Hydra parses the rest
            return import_module("crossres.cli.run").main(arguments[1:])
        args = parser.parse_args(arguments)
        return import_module(f"crossres.cli.{args.command}").main(args) or 0
    except (ValueError, OSError) as error:
        print(f"crossres: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("crossres: interrupted; the same command carries on", file=sys.stderr)
        return 130
