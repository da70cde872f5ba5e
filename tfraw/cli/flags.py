"""absl flags, with a fresh set for each command, so that a flag of another command is an error."""

import locale
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from absl import flags

from tfraw.config.settings import PULLED, SWITCH, TEXT, Settings, Values
from tfraw.errors import TfrawError, unknown

SETTINGS = {setting.name: setting for setting in fields(Settings) if setting.name not in PULLED}
# The settings that shape one training step.
STEP_SETTINGS = (
    *("step", "batch_size", "optimizer", "momentum", "nesterov", "l1", "l2", "clip_norm"),
    *("label_smoothing", "shift", "rotate", "scale", "flip", "plain", "precision"),
)
_READERS: dict[type, flags.ArgumentParser[Any]] = {
    str: flags.ArgumentParser(),
    int: flags.IntegerParser(),
    float: flags.FloatParser(),
    bool: flags.BooleanParser(),
}


def program() -> str:
    """How the user started this program."""
    name = Path(sys.argv[0]).name
    return {"main.py": f"python {sys.argv[0]}", "__main__.py": "python -m tfraw"}.get(name, "tfraw")


def with_flags(message: str) -> str:
    """A message of the library, with each `setting` written as its --flag."""
    return re.sub(r"`([a-z][a-z0-9_]*(?:=[^`]*)?)`", r"--\1", message)


def with_files_read(words: list[str]) -> list[str]:
    """The words with each --flagfile replaced by its lines."""
    encoding = locale.getpreferredencoding(False)  # absl decodes by it, but the files are UTF-8
    try:
        return [
            word if word in words else word.encode(encoding).decode("utf-8-sig")
            for word in flags.FlagValues().read_flags_from_files(words)
        ]
    except flags.Error as error:
        raise TfrawError("cannot read `flagfile`", str(error).removeprefix("ERROR:: ")) from None
    except UnicodeError:
        raise TfrawError("cannot read `flagfile`; save it as UTF-8, and set PYTHONUTF8=1") from None


def first_argument(words: list[str]) -> str | None:
    """The first word that is neither a flag nor the value of the flag before it."""
    switches = [name for name, each in SETTINGS.items() if each.metadata["values"] is SWITCH]
    switches += ["json", "verbose", "resume", "as_is", "diff", "chat", "help", "h"]
    for word, before in zip(words, ["", *words], strict=False):
        flag = before.lstrip("-") if before.startswith("-") else ""
        is_value = flag and "=" not in flag and not {flag, flag.removeprefix("no")} & {*switches}
        if not word.startswith("-") and not is_value:
            return word
    return None


def setting_from_text(name: str, text: str) -> Any:
    """A setting's value, read as its flag would be."""
    if name not in SETTINGS:
        raise unknown("setting", name, SETTINGS)
    return _from_text(name, SETTINGS[name].metadata["values"], text)


class Parser:
    """The flags of one command. A flag that is not given is absent from the options."""

    def __init__(self, name: str, arguments: str = "") -> None:
        self.name, self.arguments = name, arguments
        self.flags = flags.FlagValues()
        self.values: dict[str, Values] = {}

    def add(self, name: str, values: Values, meaning: str, group: str = "Flags") -> None:
        self.values[name] = values
        meaning = meaning.replace("`", "")
        if values.choices:
            meaning += f" ({', '.join(values.choices)})"
        # absl keeps the text, so that `parse` can say what was expected of a wrong one.
        flag = flags.Flag(_READERS[str], None, name, None, meaning, boolean=values.type is bool)
        flags.DEFINE_flag(flag, self.flags, module_name=group)  # absl's help is by module

    def add_repeated(self, name: str, meaning: str, group: str = "Flags") -> None:
        """A text flag that may be given several times, and becomes a list."""
        flags.DEFINE_multi_string(name, None, meaning, self.flags, module_name=group)

    def add_settings(self, names: Iterable[str] = SETTINGS) -> None:
        for name in names:
            about = SETTINGS[name].metadata
            self.add(name, about["values"], about["help"], about["group"])

    def add_groups(self, *groups: str) -> None:
        self.add_settings(
            name for name, each in SETTINGS.items() if each.metadata["group"] in groups
        )

    def add_custom_code(self) -> None:
        self.add("model", TEXT, "for a run of a custom model: my_net.py:MyNet again")
        self.add("task", TEXT, "for a run of a custom task: my_task.py:MyTask again")

    def parse(self, words: list[str]) -> tuple[list[str], dict[str, Any]]:
        try:
            _, *arguments = self.flags(["tfraw", *words])
        except flags.UnrecognizedFlagError as error:
            raise self._unknown(error.flagname) from None
        except (flags.Error, ValueError) as error:
            raise TfrawError(str(error)) from None
        self._check_count(arguments)
        given = self.flags.flag_values_dict().items()
        options = {name: value for name, value in given if value is not None}
        for name, values in self.values.items():
            if name in options:
                options[name] = _from_text(name, values, options[name])
        return arguments, options

    def help(self, about: str, commands: Mapping[str, str]) -> str:
        usage = f"usage: {program()} {'[COMMAND]' if commands else self.name} {self.arguments}"
        about = re.sub(r"(?m)^ *tfraw ", lambda _: f"  {program()} ", about.strip())
        lines = [f"{usage.rstrip()} [--flags]", "", with_flags(about)]
        if commands:
            lines.append("\nCommands (each has its own --help):")
            lines += [f"  {name:<11}{meaning}" for name, meaning in commands.items()]
        lines += map(self.flags.module_help, self.flags.flags_by_module_dict())
        return "\n".join([*lines, "\n--flagfile=FILE reads flags from a file, one to a line."])

    def _check_count(self, arguments: list[str]) -> None:
        """ARGUMENTS reads like a usage line: RUN, [OP], INPUT..."""
        expected = self.arguments.split()
        usage = f"usage: {program()} {self.name} {self.arguments}".rstrip()
        if len(arguments) < sum(not word.startswith("[") for word in expected):
            raise TfrawError(f"{expected[len(arguments)].rstrip('.')} is missing; {usage}")
        if len(arguments) > len(expected) and "..." not in self.arguments:
            raise TfrawError(
                f"unexpected argument {arguments[len(expected)]!r}; {usage} [--flag=value]"
            )

    def _unknown(self, name: str) -> TfrawError:
        if name in SETTINGS or name in ("run_dir", "resume"):
            return TfrawError(
                f"--{name} does not apply to {self.name}; see {program()} {self.name} --help"
            )
        if name == "lr" and "learning_rate" in self.values:
            return TfrawError("unknown flag '--lr'; did you mean '--learning_rate'?")
        return unknown("flag", f"--{name}", [f"--{known}" for known in self.flags])


def _from_text(name: str, values: Values, text: str) -> Any:
    if name == "hidden" and "," in text:
        raise TfrawError(
            "`hidden` is one number; for more, use `layers=dense256,relu,dense128,relu`"
        )
    if values.type is tuple:
        return values.check(name, [_parsed(part, int, float) for part in text.split(",")])
    return values.check(name, _parsed(text, values.type))


def _parsed(text: str, *types: type) -> Any:
    """The text as the first of the types that it can be; otherwise as it is, to fail its check."""
    for kind in types:
        with suppress(ValueError):
            return _READERS[kind].parse(text)
    return text
