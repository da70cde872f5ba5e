"""The tokenizer that a published language model comes with."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NoReturn

import numpy as np

from tfraw import extras, memory
from tfraw.errors import TfrawError


@dataclass(frozen=True)
class Tokenizer:
    """It spells any text, so it has no unknown token, and no id is kept for padding."""

    definition: str = field(repr=False)  # the text of tokenizer.json
    start_id: int | None = None
    end_ids: tuple[int, ...] = ()
    chat_template: str | None = None  # in Jinja's language
    special_tokens: dict[str, str] = field(default_factory=dict)  # by the template's names for them

    def encode(self, text: str, is_prompt: bool = False) -> np.ndarray:
        """A prompt gets whatever the model expects at the start of a text."""
        memory.require(60 * len(text), f"tokenizing {len(text):,} characters", "use a part of them")
        text = text.encode(errors="replace").decode()  # the library refuses half a surrogate pair
        options = {"add_special_tokens": is_prompt, "padding": None, "truncation": None}
        return np.array(_compiled(self.definition).encode(text, **options).ids, np.int32)

    def pieces(self, prompt: np.ndarray, ids: Iterable[int]) -> Iterator[str]:
        """The text after a prompt. A character of several tokens waits for the last of them."""
        stream = _compiled(self.definition).decode_stream(prompt.tolist(), skip_special_tokens=True)
        return filter(None, map(stream.step, ids))

    def vocabulary(self, size: int) -> tuple[str, ...]:
        """Each id as text. One that is only a part of a character has the tokenizer's spelling."""
        library = _compiled(self.definition)
        if (needed := library.get_vocab_size()) > size:
            raise TfrawError(f"the tokenizer has {needed:,} tokens, and the model only {size:,}")

        def text_of(index: int) -> str:
            # Twice over, since some tokenizers drop the space that a text starts with.
            once, twice = (library.decode([index] * n, skip_special_tokens=False) for n in (1, 2))
            text = twice.removeprefix(once)
            return text if text and "\ufffd" not in text else f"<{library.id_to_token(index)}>"

        return tuple(map(text_of, range(size)))

    def as_chat(self, message: str) -> str:
        """A user's message in the form that an instruct model was trained to reply to."""
        from jinja2 import sandbox

        # The template is a stranger's, so it can reach nothing but these values.
        jinja = sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        jinja.globals.update(
            raise_exception=_refuse, strftime_now=lambda form: f"{datetime.now():{form}}"
        )
        conversation = {
            "messages": [{"role": "user", "content": message}],
            "add_generation_prompt": True,
        }
        try:
            return jinja.from_string(self.chat_template or "").render(
                self.special_tokens | conversation
            )
        except Exception as error:  # a template can fail in any way
            raise TfrawError("the model's chat template failed", str(error)) from None


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


@functools.lru_cache(maxsize=2)
def _compiled(definition: str) -> Any:
    extras.require("hub")
    import tokenizers

    try:
        return tokenizers.Tokenizer.from_str(definition).compile()
    except ValueError as error:
        raise TfrawError("cannot read the tokenizer", str(error)) from None
