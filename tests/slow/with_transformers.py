"""What transformers computes. It runs in an environment of its own: see `make test-published`.

python with_transformers.py NAME OUTPUT [IMAGE...]     a model on the hub
python with_transformers.py random:KIND OUTPUT         a small one, which is saved in OUTPUT/model
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
import transformers.image_utils

PROMPT, QUESTION = "Once upon a time, in a café by the sea,", "What is the capital of France?"
RANDOM = {
    "gpt2": lambda: transformers.GPT2LMHeadModel(
        transformers.GPT2Config(n_embd=30, n_layer=2, n_head=5, n_inner=17, initializer_range=0.3)
    ),
    "llama": lambda: transformers.LlamaForCausalLM(
        transformers.LlamaConfig(
            **{"vocab_size": 50_300, "hidden_size": 24, "intermediate_size": 20, "head_dim": 10},
            **{"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 1},
            **{"rope_parameters": {"rope_theta": 300.0}, "initializer_range": 0.3},
        )
    ),
}


def of_images(name, paths):
    model = transformers.ResNetForImageClassification.from_pretrained(name)
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    inputs = processor(
        [transformers.image_utils.load_image(path) for path in paths], return_tensors="pt"
    )
    logits = model(**inputs).logits
    return logits, {
        "top": [[model.config.id2label[n] for n in row] for row in logits.topk(5).indices.tolist()]
    }


def of_text(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def greedy(inputs):
        written = model.generate(**inputs, max_new_tokens=100, do_sample=False)
        return tokenizer.decode(
            written[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )

    inputs = tokenizer(PROMPT, return_tensors="pt")
    found = {"prompt": PROMPT, "ids": inputs["input_ids"].tolist(), "text": greedy(inputs)}
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": QUESTION}]
        chat = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        found |= {"question": QUESTION, "reply": greedy(chat)}
    return model(**inputs).logits, found


@torch.no_grad()
def main(name, output, *paths):
    if name.startswith("random:"):
        torch.manual_seed(0)
        model, name = RANDOM[name.removeprefix("random:")](), f"{output}/model"
        model.half().save_pretrained(name, max_shard_size="1MB")
        transformers.AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(name)
    logits, found = of_images(name, paths) if paths else of_text(name)
    np.save(f"{output}/logits.npy", logits.numpy())
    Path(output, "found.json").write_text(json.dumps(found | {"name": name}))


if __name__ == "__main__":
    main(*sys.argv[1:])
