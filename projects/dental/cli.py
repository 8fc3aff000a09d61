"""The `dental` command. Only the chosen subcommand is imported, so each starts fast."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from dental.errors import DentalError, exit_status
from dental.partials import remove_dead_partials

COMMANDS = {
    "predict": "turn radiographs into tooth charts",
    "review": "correct the charts in a browser",
    "evaluate": "score and compare models, tools or readers on labelled radiographs",
    "check": "audit labels and images",
    "split": "make folds that keep each patient together",
    "train": "train, pre-train or evaluate from a config",
    "study": "run variants × folds × seeds, to one table",
    "export": "write a trained model as one ONNX file",
}
TRAINING_PACKAGES = {"torch", "torchvision", "detectron2", "fvcore", "omegaconf", "timm", "onnx"}


def dispatch(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="dental", description="Tooth charts from dental radiographs.")
    commands = parser.add_subparsers(dest="command", required=True)
    parsers = {
        name: commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()
    }
    name = arguments[0] if arguments and arguments[0] in COMMANDS else parser.parse_args(arguments).command
    try:
        command = importlib.import_module(f"dental.commands.{name}")
        if hasattr(command, "parse"):
            return command.run(command.parse(arguments[1:]))
        command.add_arguments(parsers[name])
        return command.run(parsers[name].parse_intermixed_args(arguments[1:]))
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAINING_PACKAGES:
            raise
        raise DentalError(
            f"this needs the training environment, and {error.name} is not installed. Use `./run dental ...` "
            "in a checkout, or install Detectron2 and this package's `train` extra."
        ) from error


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names that the terminal cannot encode.
    remove_dead_partials.cache_clear()  # A program may run several commands.
    return exit_status(lambda: dispatch(sys.argv[1:] if arguments is None else arguments))
