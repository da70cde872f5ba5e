"""The files of a published network: on the Hugging Face hub, or in a folder of the same layout."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import huggingface_hub as hub
import msgspec
from huggingface_hub import errors

from tfraw.errors import TfrawError

# Only data is fetched: no code, and no pickled weights.
_SMALL_FILES = [
    *("config.json", "generation_config.json", "preprocessor_config.json", "README.md", "LICENSE*"),
    *("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"),
    "model.safetensors.index.json",
]


class _Shards(msgspec.Struct):
    weight_map: dict[str, str]  # the file that each weight is in


class Repository:
    """The small files come at once. The weights wait until they are known to be of use."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        path = Path(os.path.expanduser(name))
        self.is_local = path.exists()
        if self.is_local and revision:
            raise TfrawError(f"`revision` is for the hub, and {name} is a folder; drop it")
        self.name = str(path.resolve()) if self.is_local else name
        self.folder = path.resolve()
        if not self.is_local:
            with self._fetching(revision):
                found = hub.snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES)
            self.folder = Path(found)
        # The hub's cache names the folder after the commit.
        self.revision = self.folder.name if self.folder.parent.name == "snapshots" else "local"

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def text(self, file: str) -> str:
        if not self.has(file):
            raise TfrawError(f"{self.name} has no {file}; expected a model in the hub's layout")
        return (self.folder / file).read_text("utf-8-sig", errors="replace")

    def read[Form](self, file: str, form: type[Form], is_needed: bool = True) -> Form:
        """A JSON file, checked against a type."""
        text = self.text(file) if is_needed or self.has(file) else "{}"
        try:
            return msgspec.convert(json.loads(text), form)
        except ValueError as error:
            cause = str(error).replace("`", "")
            raise TfrawError(f"cannot read {file} of {self.name}", cause) from None

    def licence(self) -> str | None:
        """As the head of the model card names it."""
        lines = self.text("README.md").splitlines() if self.has("README.md") else []
        named = (line.partition(":")[2].strip() for line in lines if line.startswith("license:"))
        return next(named, None)

    def copy_terms(self, to: Path) -> None:
        """The model card and any licence, which must travel with the weights."""
        for path in [*self.folder.glob("README.md"), *self.folder.glob("LICENSE*")]:
            if path.is_file():
                shutil.copyfile(path, to / path.name.replace("README", "model_card"))

    def weight_files(self) -> list[Path]:
        names = ["model.safetensors"]
        if self.has(index := "model.safetensors.index.json"):
            names = sorted(
                {Path(name).name for name in self.read(index, _Shards).weight_map.values()}
            )
        if others := [name for name in names if not name.endswith(".safetensors")]:
            raise TfrawError(f"the weights of {self.name} are in {others[0]}, not in safetensors")
        for name in () if self.is_local else names:
            # One at a time, since Ctrl-C cannot stop a snapshot's threads.
            with self._fetching(self.revision), suppress(errors.RemoteEntryNotFoundError):
                hub.hf_hub_download(self.name, name, revision=self.revision)
        if missing := [name for name in names if not self.has(name)]:
            raise TfrawError(
                f"{self.name} has no {missing[0]}. Weights are read only from safetensors, since "
                "a pickle such as pytorch_model.bin can run code"
            )
        return [self.folder / name for name in names]

    @contextmanager
    def _fetching(self, revision: str | None) -> Iterator[None]:
        try:
            yield
        except errors.HFValidationError:
            raise TfrawError(
                f"{self.name} is neither a folder nor a name such as openai-community/gpt2"
            ) from None
        except errors.GatedRepoError:
            raise TfrawError(
                f"{self.name} is gated; accept its terms on the hub, then run: hf auth login"
            ) from None
        except errors.RevisionNotFoundError:
            raise TfrawError(f"{self.name} has no `revision={revision}`") from None
        except errors.RepositoryNotFoundError:
            raise TfrawError(
                f"there is no folder {self.name}, and the hub has no such model"
            ) from None
        except (OSError, httpx2.HTTPError) as error:
            names = "the name, the `revision`" if revision else "the name"
            raise TfrawError(
                f"cannot fetch {self.name} from the hub; check {names} and the network, or give a "
                "folder that holds its files",
                str(error.__cause__ or error).strip().partition("\n")[0],
            ) from None
