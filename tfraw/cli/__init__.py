"""The command line: flags in, text out. Each command is a module with a thin call to the library.

A command's module has `ARGUMENTS`, `define(flags)` and `run(arguments, options, as_json)`, and its
docstring is its help. It imports the library inside `run`, so help and mistakes answer at once.
"""

import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from tfraw import startup
from tfraw.cli import flags, terminal
from tfraw.config.settings import SWITCH
from tfraw.errors import Interrupted, TfrawError, TfrawWarning, unknown
from tfraw.version import VERSION

COMMANDS = {
    "train": "train a network (the default command)",
    "models": "list the networks and their recipes",
    "evaluate": "loss, accuracy, precision, recall and confusion of a run",
    "predict": "classify pictures, folders, tables or texts",
    "generate": "write text with a character model",
    "export": "write a run as SavedModel, TFLite, ONNX or .npz",
    "summary": "a network's shapes, parameters and costs, op by op",
    "graph": "what tf.function makes of a network, stage by stage",
    "profile": "the measured time of each kernel in a training step",
    "gradcheck": "the tape against finite differences",
    "explain": "one op, worked through",
    "report": "write RUN/report.html",
    "compare": "several variants over several seeds, side by side",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    terminal.set_up(is_the_program=argv is None)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = terminal.show_warning
            warnings.simplefilter("always", TfrawWarning)
            status = _dispatch(words)
        sys.stdout.flush()
    except TfrawError as error:
        terminal.note(f"error: {flags.respelt(str(error))}")
        return 1
    except Interrupted as stop:
        terminal.note(str(stop))
        return stop.exit_status
    except KeyboardInterrupt:
        terminal.note("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:  # the reader has gone, as `head` does; keep the last flush quiet too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        terminal.note("error: the computer ran out of memory; use less data, or a smaller network")
        return 1
    except OSError as error:
        terminal.note(f"error: {error}")
        return 1
    return status


def _dispatch(words: list[str]) -> int:
    if words == ["--version"]:
        print(f"tfraw {VERSION}")
        return 0
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    words = flags.with_files_read(words)
    name = flags.first_argument(words)
    if name is not None:
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        words.remove(name)
    command = importlib.import_module(f"tfraw.cli.{name or 'train'}")
    parser = flags.Parser(name or "train", command.ARGUMENTS)
    command.define(parser)
    parser.add("json", SWITCH, "print one JSON document instead", "Output")
    parser.add("verbose", SWITCH, "show TensorFlow's own messages", "Output")
    if {"--help", "-h", "--helpfull", "--helpshort"} & set(words):
        print(parser.help(command.__doc__ or "", COMMANDS if name is None else {}))
        return 0
    arguments, options = parser.parse(words)
    startup.set_verbose(options.pop("verbose", False))
    dataset = options.get("dataset", "mnist")
    if dataset != "mnist" and not os.path.exists(dataset):  # tensorflow-datasets would import it
        terminal.import_tensorflow()
    as_json = options.pop("json", False)
    return int(command.run(arguments, options, as_json) or 0)
