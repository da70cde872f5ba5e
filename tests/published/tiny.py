"""Tiny random networks in the hub's layout, and what each computes, in NumPy from its own names."""

import json
import re

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import signal, special

END = 256  # the id after those of the bytes
TEMPLATE = "{% for m in messages %}{{ bos_token }}{{ m.role }}: {{ m.content }}\n{% endfor %}bot:"
CONFIGS = {
    "gpt2": {
        "n_embd": 12,
        "n_layer": 3,
        "n_head": 3,
        "n_positions": 90,
        "layer_norm_epsilon": 0.01,
    },
    "llama": {
        **{"hidden_size": 10, "num_hidden_layers": 3, "intermediate_size": 14, "head_dim": 6},
        **{"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 90},
        **{"rope_theta": 50, "rms_norm_eps": 0.01, "tie_word_embeddings": False},
    },
    "resnet": {
        **{"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [3, 1], "layer_type": "basic"},
        "id2label": {"0": "crane", "1": "ant, emmet", "2": "crane", "3": "bee"},
    },
}
MEAN, DEVIATION = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.3, 0.25])


def write(folder, architecture, **changes):
    folder.mkdir(parents=True)
    config = {"model_type": architecture, **CONFIGS[architecture], **changes}
    if architecture == "resnet":
        processor = {"size": 20, "crop_pct": 0.8, "image_mean": [*MEAN], "image_std": [*DEVIATION]}
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    else:
        config = {"vocab_size": 260, "bos_token_id": END, "eos_token_id": END} | config
        (folder / "tokenizer.json").write_text(json.dumps(_tokenizer_of_bytes()))
    if architecture == "llama":
        options = {"chat_template": TEMPLATE, "bos_token": {"content": "<end>"}}
        (folder / "tokenizer_config.json").write_text(json.dumps(options))
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    random = np.random.default_rng(0)
    shapes = {"gpt2": _gpt2_shapes, "llama": _llama_shapes, "resnet": _resnet_shapes}[architecture]
    weights = {
        name: random.uniform(0.5, 2, shape) if "_var" in name else random.normal(0, 0.5, shape)
        for name, shape in shapes(config)
    }
    save_file({n: w.astype(np.float32) for n, w in weights.items()}, folder / "model.safetensors")
    return folder


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def logits(folder, inputs):
    """For one text's ids, or one scaled image."""
    config = json.loads((folder / "config.json").read_text())
    weights = {n: w.astype(np.float64) for n, w in load_file(folder / "model.safetensors").items()}
    return {"gpt2": _gpt2, "llama": _llama, "resnet": _resnet}[config["model_type"]](
        config, weights, np.asarray(inputs)
    )


def _tokenizer_of_bytes():
    """Each byte is the token of its own number, under GPT-2's spelling of bytes."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in visible]
    vocabulary = {chr(b): b for b in visible} | {chr(256 + n): b for n, b in enumerate(others)}
    level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": True,
    }
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": END, "content": "<end>", "special": True, **flags}],
        **{"pre_tokenizer": level, "decoder": level},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }


def _gpt2_shapes(config):
    d = config["n_embd"]
    yield from [
        ("wte.weight", [config["vocab_size"], d]),
        ("wpe.weight", [config["n_positions"], d]),
    ]
    layers = {"ln_f": [d]}
    for n in range(config["n_layer"]):
        layers |= {
            f"h.{n}.ln_1": [d],
            f"h.{n}.attn.c_attn": [d, 3 * d],
            f"h.{n}.attn.c_proj": [d, d],
        }
        layers |= {
            f"h.{n}.ln_2": [d],
            f"h.{n}.mlp.c_fc": [d, 4 * d],
            f"h.{n}.mlp.c_proj": [4 * d, d],
        }
        yield f"h.{n}.attn.bias", [1, 1, 2, 2]
    for name, shape in layers.items():
        yield from [(f"{name}.weight", shape), (f"{name}.bias", shape[-1:])]


def _attend(q, k, v):
    """[time, heads, width] each."""
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], axis=1) for x in (k, v))
    scores = np.einsum("thd,shd->hts", q, k) / np.sqrt(q.shape[2])
    weights = special.softmax(np.where(np.tri(len(q), dtype=bool), scores, -np.inf), axis=2)
    return np.einsum("hts,shd->thd", weights, v).reshape(len(q), -1)


def _gpt2(config, w, ids):
    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    def norm(x, name):
        deviation = np.sqrt(x.var(1, keepdims=True) + config["layer_norm_epsilon"])
        return (x - x.mean(1, keepdims=True)) / deviation * w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][ids] + w["wpe.weight"][: len(ids)]
    for n in range(config["n_layer"]):
        qkv = linear(norm(x, f"h.{n}.ln_1"), f"h.{n}.attn.c_attn")
        mixed = _attend(*qkv.reshape(len(ids), 3, config["n_head"], -1).swapaxes(0, 1))
        x = x + linear(mixed, f"h.{n}.attn.c_proj")
        h = linear(norm(x, f"h.{n}.ln_2"), f"h.{n}.mlp.c_fc")
        h = h * special.expit(2 * np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))
        x = x + linear(h, f"h.{n}.mlp.c_proj")
    return norm(x, "ln_f") @ w["wte.weight"].T


def _llama_shapes(config):
    d, inner, table = config["hidden_size"], config["intermediate_size"], config["vocab_size"]
    q, k = (config[f"num_{each}_heads"] * config["head_dim"] for each in ("attention", "key_value"))
    yield from [("model.embed_tokens.weight", [table, d]), ("model.norm.weight", [d])]
    yield from [] if config["tie_word_embeddings"] else [("lm_head.weight", [table, d])]
    block = {"input_layernorm": [d], "post_attention_layernorm": [d], "self_attn.o_proj": [d, q]}
    block |= {"self_attn.q_proj": [q, d], "self_attn.k_proj": [k, d], "self_attn.v_proj": [k, d]}
    block |= {"mlp.gate_proj": [inner, d], "mlp.up_proj": [inner, d], "mlp.down_proj": [d, inner]}
    for n in range(config["num_hidden_layers"]):
        yield from ((f"model.layers.{n}.{name}.weight", shape) for name, shape in block.items())


def _llama(config, w, ids):
    def norm(x, weight):
        return x / np.sqrt(np.mean(x**2, 1, keepdims=True) + config["rms_norm_eps"]) * weight

    def rotated(x):  # each pair is a complex number
        half = x.shape[2] // 2
        angles = np.outer(np.arange(len(x)), config["rope_theta"] ** -(np.arange(half) / half))
        turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * angles)[:, None]
        return np.concatenate([turned.real, turned.imag], axis=2)

    x = w["model.embed_tokens.weight"][ids]
    for n in range(config["num_hidden_layers"]):
        own = {name.split(".")[-2]: w[name].T for name in w if f"layers.{n}." in name}
        h = norm(x, own["input_layernorm"])
        q, k, v = ((h @ own[f"{c}_proj"]).reshape(len(x), -1, config["head_dim"]) for c in "qkv")
        x = x + _attend(rotated(q), rotated(k), v) @ own["o_proj"]
        h = norm(x, own["post_attention_layernorm"])
        gate = h @ own["gate_proj"]
        x = x + (gate * special.expit(gate) * (h @ own["up_proj"])) @ own["down_proj"]
    return (
        norm(x, w["model.norm.weight"]) @ w.get("lm_head.weight", w["model.embed_tokens.weight"]).T
    )


def _resnet_shapes(config):
    convolutions, c = (
        {"embedder.embedder": [config["embedding_size"], 3, 7, 7]},
        config["embedding_size"],
    )
    for stage, (f, depth) in enumerate(zip(config["hidden_sizes"], config["depths"], strict=True)):
        for n in range(depth):
            block, layers = f"encoder.stages.{stage}.layers.{n}", [[f, c, 3, 3], [f, f, 3, 3]]
            if config["layer_type"] == "bottleneck":
                layers = [[f // 4, c, 1, 1], [f // 4, f // 4, 3, 3], [f, f // 4, 1, 1]]
            convolutions |= {f"{block}.layer.{i}": shape for i, shape in enumerate(layers)}
            convolutions |= {f"{block}.shortcut": [f, c, 1, 1]} if f != c else {}
            c = f
    for name, shape in convolutions.items():
        yield f"resnet.{name}.convolution.weight", shape
        for part in ("weight", "bias", "running_mean", "running_var"):
            yield f"resnet.{name}.normalization.{part}", shape[:1]
    classes = len(config["id2label"])
    yield from [("classifier.1.weight", [classes, c]), ("classifier.1.bias", [classes])]


def _resnet(config, w, image):
    def convolved(x, name, stride):
        kernel = w[f"resnet.{name}.convolution.weight"]
        pad = kernel.shape[2] // 2
        x = np.pad(x, [(0, 0), (pad, pad), (pad, pad)])
        y = np.concatenate([signal.correlate(x, one, "valid") for one in kernel])[
            :, ::stride, ::stride
        ]
        gamma, beta, mean, variance = (
            w[f"resnet.{name}.normalization.{part}"][:, None, None]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        return (y - mean) / np.sqrt(variance + 1e-5) * gamma + beta

    x = np.pad(
        convolved(image.transpose(2, 0, 1), "embedder.embedder", 2).clip(0),
        [(0, 0), (1, 1), (1, 1)],
    )
    x = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2)).max((3, 4))[:, ::2, ::2]
    for block in sorted(
        {found[0] for name in w if (found := re.search(r"encoder.*layers.\d", name))}
    ):
        stride = 2 if block.endswith("layers.0") and "stages.0" not in block else 1
        strides = [1, stride, 1] if config["layer_type"] == "bottleneck" else [stride, 1]
        h = x
        for i, each in enumerate(strides):
            h = convolved(h.clip(0), f"{block}.layer.{i}", each)
        x = (h + (x if x.shape == h.shape else convolved(x, f"{block}.shortcut", stride))).clip(0)
    return w["classifier.1.weight"] @ x.mean((1, 2)) + w["classifier.1.bias"]
