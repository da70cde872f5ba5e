"""How a published network wants its texts or images encoded, and what its outputs are called."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from tfraw.data.dataset import Preprocessing, Resizing
from tfraw.data.encoders.subwords import Tokenizer
from tfraw.errors import TfrawError
from tfraw.published import configs
from tfraw.published.repository import Repository
from tfraw.tasks import Classify, NextToken

_LARGEST_CROP = 383  # a larger image is stretched, as ConvNeXt's authors found best
_IMAGE_OPTIONS: dict[str, list[Any]] = {
    "feature_extractor_type": ["ConvNextFeatureExtractor"],
    "image_processor_type": [f"ConvNextImageProcessor{each}" for each in ("", "Fast", "Pil")],
    **{name: [True] for name in ("do_resize", "do_rescale", "do_normalize")},
    "rescale_factor": [1 / 255],
}
_Side = Annotated[int, msgspec.Meta(ge=1, le=4096)]


class _Ids(msgspec.Struct):
    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None


class _Edge(msgspec.Struct):
    shortest_edge: _Side


class _ImageProcessor(msgspec.Struct):
    size: _Side | _Edge = 384
    crop_pct: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.875
    resample: Annotated[int, msgspec.Meta(ge=0, le=5)] = 3
    image_mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    image_std: tuple[float, float, float] = (0.5, 0.5, 0.5)


def of_text(repository: Repository, tokens: int, window: int) -> Preprocessing:
    options = repository.read("tokenizer_config.json", dict[str, Any], is_needed=False)
    template = options.get("chat_template")
    if repository.has("chat_template.jinja"):
        template = repository.text("chat_template.jinja")
    named = {name: token for name, token in options.items() if name.endswith("_token")}
    spelt = {
        n: token.get("content") if isinstance(token, dict) else token for n, token in named.items()
    }
    tokenizer = Tokenizer(
        repository.text("tokenizer.json"),
        chat_template=template if isinstance(template, str) else None,
        special_tokens={name: token for name, token in spelt.items() if isinstance(token, str)},
    )
    for file in ("config.json", "generation_config.json"):  # the second has the last word
        ids = repository.read(file, _Ids, is_needed=False)
        if ids.bos_token_id is not None and 0 <= ids.bos_token_id < tokens:
            tokenizer = replace(tokenizer, start_id=ids.bos_token_id)
        if (ends := ids.eos_token_id) is not None:
            tokenizer = replace(
                tokenizer, end_ids=tuple(ends) if isinstance(ends, list) else (ends,)
            )
    vocabulary = tokenizer.vocabulary(tokens)
    task = NextToken(_distinct(vocabulary), window=window)
    return Preprocessing(
        "characters", (window,), task, "int32", vocabulary=vocabulary, tokenizer=tokenizer
    )


def of_images(repository: Repository, labels: dict[str, str]) -> Preprocessing:
    file = "preprocessor_config.json"
    options = repository.read(file, dict[str, Any])
    configs.require_implemented(options, _IMAGE_OPTIONS, f"{file} of {repository.name}")
    processor = repository.read(file, _ImageProcessor)
    side = processor.size.shortest_edge if isinstance(processor.size, _Edge) else processor.size
    if set(labels) != set(map(str, range(len(labels)))):
        raise TfrawError(f"id2label of {repository.name} does not count its classes from 0")
    return Preprocessing(
        "pictures",
        (side, side, 3),
        Classify(_distinct(tuple(labels[str(index)] for index in range(len(labels))))),
        mean=tuple(255 * mean for mean in processor.image_mean),
        scale=tuple(255 * deviation for deviation in processor.image_std),
        pixel_range=(0, 255),
        pixel_source="files",
        resizing=Resizing(
            int(side / processor.crop_pct) if side <= _LARGEST_CROP else None, processor.resample
        ),
    )


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    """Classes are matched by name, and ImageNet has two called crane. Each gets its number."""
    counts = Counter(names)
    return tuple(name if counts[name] == 1 else f"{name} ({n})" for n, name in enumerate(names))
