"""The command line: flags in, text out. Each command is a module with a thin call to the library.

A command's module has `ARGUMENTS`, `define(flags)`, `run(*arguments, **options)`, which returns
data, and `show(data)`. Its docstring is its help. The library loads only when the command runs.
"""

import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any

from tfraw import startup
from tfraw.cli import flags, terminal
from tfraw.config.overrides import resolve
from tfraw.config.settings import SWITCH
from tfraw.errors import Interrupted, TfrawError, TfrawWarning, unknown
from tfraw.version import VERSION

COMMANDS = {
    "train": "train a network (the default command)",
    "models": "list the networks and their recipes",
    "pull": "write a published GPT-2, Llama or ResNet as a run",
    "evaluate": "a run's loss and metric; of classes, precision, recall and confusion",
    "predict": "a run's predictions for images, folders, tables or texts",
    "generate": "write text with a language model",
    "export": "write a run as SavedModel, TFLite, ONNX or .npz",
    "summary": "a network's shapes, parameters and costs, op by op",
    "graph": "what tf.function makes of a network, stage by stage",
    "profile": "the measured time of each kernel in a training step",
    "gradcheck": "the tape against finite differences",
    "explain": "one op, worked through",
    "report": "write RUN/report.html",
    "live": "a local page: give a run an input, and watch it think",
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
            if (parsed := _parse(words)) is None:
                return 0
            command, arguments, options = parsed
            as_json = options.pop("json", False)
            with redirect_stdout(sys.stderr if as_json else sys.stdout):
                found = command.run(*arguments, **options)
            (terminal.say_json if as_json else command.show)(found)
        sys.stdout.flush()
    except TfrawError as error:
        message, *quoted = error.args
        terminal.note(": ".join(["error", flags.with_flags(message), *quoted]))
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
    return int(hasattr(command, "has_failed") and command.has_failed(found))


def _parse(words: list[str]) -> tuple[ModuleType, list[str], dict[str, Any]] | None:
    """The command, its arguments and its options; or None, once help has been given."""
    if words == ["--version"]:
        print(f"tfraw {VERSION}")
        return None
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
        print(parser.help(command.__doc__ or "", COMMANDS if name is None else {}), flush=True)
        return None
    arguments, options = parser.parse(words)
    startup.set_verbose(options.pop("verbose", False))
    # What can be checked without TensorFlow is checked before its slow import.
    if "RUN" in command.ARGUMENTS and arguments:
        from tfraw.runs.folder import RunFolder

        RunFolder(arguments[0]).read_config()
    elif "RUN" in command.ARGUMENTS:
        resolve(**{"dataset": "any", **{k: options[k] for k in options if k in flags.SETTINGS}})
    if "dataset" in options:
        from tfraw.data import cache

        cache.progress_bar = terminal.progress_bar
    dataset = options.get("dataset", "mnist")  # tensorflow-datasets would import it, noisily
    has_code = ".py:" in options.get("task", "")  # and so would a custom task's file
    if command.ARGUMENTS or has_code or (dataset != "mnist" and not os.path.exists(dataset)):
        startup.import_tensorflow()
    return command, arguments, options
