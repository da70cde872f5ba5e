"""One contestant of `benchmarks.published`. It imports only its own framework.

python published_worker.py WAY MODEL IMAGES     IMAGES is 0 for a language model

It does the work once and prints "ready". Then, for each line of its input, it does the work again
and prints the seconds.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

PROMPT, TOKENS = "Once upon a time, in a village by the sea,", 200


def with_tfraw(run: str, images: int) -> Callable[[], Any]:
    import tfraw

    opened = tfraw.open_run(run)
    if not images:
        return lambda: tfraw.generate(opened, PROMPT, TOKENS, temperature=0)
    frozen, batch = opened.frozen(), opened.preprocessing.dummy_inputs(images)
    return lambda: frozen(batch)


def with_transformers(name: str, images: int, compiles: bool) -> Callable[[], Any]:
    import torch
    import transformers

    torch.set_grad_enabled(False)
    options = {"local_files_only": True, "dtype": torch.float32}
    if images:
        layout = {"memory_format": torch.channels_last}
        model = transformers.ResNetForImageClassification.from_pretrained(name, **options).to(
            **layout
        )
        model = torch.compile(model, options={"freezing": True}) if compiles else model
        batch = torch.randn(images, 3, 224, 224).to(**layout)
        return lambda: model(batch).logits
    model = transformers.AutoModelForCausalLM.from_pretrained(name, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, local_files_only=True)
    if compiles:
        model.generation_config.cache_implementation = "static"
        model.forward = torch.compile(model.forward)

    def write() -> str:
        inputs = tokenizer(PROMPT, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)[0]
        assert len(ids) == inputs["input_ids"].shape[1] + TOKENS, "it stopped early"
        return tokenizer.decode(ids)

    return write


if __name__ == "__main__":
    way, model, images = sys.argv[1], sys.argv[2], int(sys.argv[3])
    work = (
        with_tfraw(model, images)
        if way == "tfraw"
        else with_transformers(model, images, way == "compiled")
    )
    work()
    print("ready", flush=True)
    for _ in sys.stdin:
        calls, start = 0, time.perf_counter()
        while time.perf_counter() - start < 0.5:
            work()
            calls += 1
        print((time.perf_counter() - start) / calls, flush=True)
