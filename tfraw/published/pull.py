"""Write a published network as a run folder, which every other command then takes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tfraw import memory, signals
from tfraw.config.recipes import PUBLISHED
from tfraw.config.settings import COUNT, Settings
from tfraw.data.dataset import Preprocessing
from tfraw.errors import TfrawError
from tfraw.published import configs, inputs, weights
from tfraw.published.repository import Repository
from tfraw.runs.checkpoints import Checkpoints
from tfraw.runs.folder import RUNS, RunFolder
from tfraw.runs.records import Config, Result
from tfraw.training.building import BYTES_TO_LOAD, build_network, count_parameters, without_weights
from tfraw.training.network import Network
from tfraw.training.run_log import versions

_WINDOW = 128  # tokens


@dataclass(frozen=True)
class Pulled:
    run_dir: Path
    name: str
    revision: str  # the hub's commit, or "local"
    model: str
    parameters: int
    licence: str | None  # as the model card names it

    def __fspath__(self) -> str:
        """It can stand wherever its run folder is asked for."""
        return str(self.run_dir)


def pull(
    name: str | os.PathLike[str],
    run_dir: str | os.PathLike[str] | None = None,
    revision: str | None = None,
    max_length: int | None = None,
) -> Pulled:
    """Fetch a GPT-2, a Llama or a ResNet by its name on the Hugging Face hub, or from a folder.

    `max_length` is the window of tokens in which a language model is evaluated, studied, exported
    and fine-tuned. `generate` and `predict` have the model's whole context.
    """
    folder = None if run_dir is None else RunFolder(run_dir)
    (folder or RunFolder(RUNS)).require_writable()
    if folder:
        folder.require_vacant(may_resume=False)
    repository = Repository(os.fspath(name), revision)
    settings, data = _described(repository, max_length)
    parameters = count_parameters(without_weights(settings, data))
    what = f"{repository.name}, with {parameters:,} parameters,"
    memory.require(BYTES_TO_LOAD * parameters, what, "pull a smaller size")
    files = repository.weight_files()
    network = build_network(settings, data)
    weights.load(settings.model, files, network.variables)
    path = _write(network, repository, folder)
    return Pulled(
        path, repository.name, repository.revision, settings.model, parameters, repository.licence()
    )


def _described(repository: Repository, max_length: int | None) -> tuple[Settings, Preprocessing]:
    model, config = configs.read(repository)
    sizes = config.sizes()
    if isinstance(config, configs.ResNet):
        if max_length:
            raise TfrawError("`max_length` is for a language model; drop it")
        data = inputs.of_images(repository, config.id2label)
    else:
        max_length = COUNT.check("max_length", max_length or min(_WINDOW, sizes["context"]))
        if max_length > sizes["context"]:
            raise TfrawError(
                f"this model reads at most {sizes['context']:,} tokens; lower `max_length`"
            )
        data = inputs.of_text(repository, config.vocab_size, max_length)
    settings = replace(
        PUBLISHED[model],
        pulled_from=f"{repository.name}@{repository.revision}",
        sizes=sizes,
        task=data.task.name,
        max_length=max_length,
        dataset="<none>",
        freeze=None,
        # The study tools take a step, and these describe it.
        steps=1,
        epochs=None,
        warmup_steps=None,
        validate_every=1,
        schedule="constant",
        batch_size=2,
        mode="graph",
    )
    return settings, data


def _write(network: Network, repository: Repository, folder: RunFolder | None) -> Path:
    """In a hidden folder, which is then renamed. The next pull takes over one that a kill left."""
    name = Path(repository.name).name
    place = folder.path.resolve() if folder else RUNS / name
    draft = RunFolder(place.with_name(f".{place.name}.partial"))
    config = Config(network.settings, network.preprocessing, {}, versions())
    result = Result(
        draft.path, 0, count_parameters(network.model), 0.0, 0.0, task=network.task.name
    )
    with signals.deferred() as interruptions:
        with draft.locked(), _removed_on_failure(draft.path), draft.writing():
            Checkpoints(draft.checkpoints, network.model, None).save(0)
            repository.copy_terms(draft.path)
            draft.write_json("result.json", result.to_json())
            draft.write_json("config.json", config.to_json())
        with _removed_on_failure(draft.path):
            if interruptions:
                raise KeyboardInterrupt
            folder = folder or RunFolder.new(name)
            if (target := folder.path.resolve()).is_dir():
                target.rmdir()  # which fails, if anything has been put there meanwhile
            draft.path.rename(target)
    return folder.path


@contextmanager
def _removed_on_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        shutil.rmtree(path, ignore_errors=True)
        raise
