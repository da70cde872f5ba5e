"""The name that transformers has for each of our variables, and the order of its axes there."""

import re
from typing import NamedTuple


class Published(NamedTuple):
    name: str
    axes: tuple[int, ...] | None = None  # the transpose that makes it ours


_MATRIX = (1, 0)  # PyTorch has [outputs, inputs]
_WINDOWS = (2, 3, 1, 0)  # and [filters, channels, height, width]

# In our names, # is a number that counts from 1. In theirs, {} is the same, counted from 0.
_GPT2 = {
    "token_embedding": Published("wte.weight"),
    "position_embedding": Published("wpe.weight"),
    "blocks/block#/attention_gamma": Published("h.{}.ln_1.weight"),
    "blocks/block#/attention_beta": Published("h.{}.ln_1.bias"),
    "blocks/block#/qkv_kernel": Published("h.{}.attn.c_attn.weight"),
    "blocks/block#/qkv_bias": Published("h.{}.attn.c_attn.bias"),
    "blocks/block#/mix_kernel": Published("h.{}.attn.c_proj.weight"),
    "blocks/block#/mix_bias": Published("h.{}.attn.c_proj.bias"),
    "blocks/block#/mlp_gamma": Published("h.{}.ln_2.weight"),
    "blocks/block#/mlp_beta": Published("h.{}.ln_2.bias"),
    "blocks/block#/up_kernel": Published("h.{}.mlp.c_fc.weight"),
    "blocks/block#/up_bias": Published("h.{}.mlp.c_fc.bias"),
    "blocks/block#/down_kernel": Published("h.{}.mlp.c_proj.weight"),
    "blocks/block#/down_bias": Published("h.{}.mlp.c_proj.bias"),
    "output_gamma": Published("ln_f.weight"),
    "output_beta": Published("ln_f.bias"),
}
_LLAMA = {
    "token_embedding": Published("embed_tokens.weight"),
    "blocks/block#/attention_gamma": Published("layers.{}.input_layernorm.weight"),
    "blocks/block#/query_kernel": Published("layers.{}.self_attn.q_proj.weight", _MATRIX),
    "blocks/block#/key_kernel": Published("layers.{}.self_attn.k_proj.weight", _MATRIX),
    "blocks/block#/value_kernel": Published("layers.{}.self_attn.v_proj.weight", _MATRIX),
    "blocks/block#/mix_kernel": Published("layers.{}.self_attn.o_proj.weight", _MATRIX),
    "blocks/block#/mlp_gamma": Published("layers.{}.post_attention_layernorm.weight"),
    "blocks/block#/gate_kernel": Published("layers.{}.mlp.gate_proj.weight", _MATRIX),
    "blocks/block#/up_kernel": Published("layers.{}.mlp.up_proj.weight", _MATRIX),
    "blocks/block#/down_kernel": Published("layers.{}.mlp.down_proj.weight", _MATRIX),
    "output_gamma": Published("norm.weight"),
    "output_embedding": Published("lm_head.weight"),
}
_CONV_NORM = {
    "kernel": Published("convolution.weight", _WINDOWS),
    "norm/gamma": Published("normalization.weight"),
    "norm/beta": Published("normalization.bias"),
    "norm/moving_mean": Published("normalization.running_mean"),
    "norm/moving_variance": Published("normalization.running_var"),
}
_CONV_NORMS = {
    "stem": "embedder.embedder",
    "stages/stage#_block#/conv#": "encoder.stages.{}.layers.{}.layer.{}",
    "stages/stage#_block#/shortcut": "encoder.stages.{}.layers.{}.shortcut",
}
_RESNET = {
    **{
        f"{ours}/{part}": Published(f"{theirs}.{name}", axes)
        for ours, theirs in _CONV_NORMS.items()
        for part, (name, axes) in _CONV_NORM.items()
    },
    "output_kernel": Published("classifier.1.weight", _MATRIX),
    "output_bias": Published("classifier.1.bias"),
}
_TABLES = {"gpt2": _GPT2, "llama": _LLAMA, "resnet": _RESNET}

PREFIX = re.compile(r"^(transformer|model|resnet)\.")  # which only some files have
# Saved beside the weights, though nothing learns them: causal masks, rotary rates and counters.
BUFFERS = re.compile(r"\.(attn\.(masked_)?bias|rotary_emb\.inv_freq|num_batches_tracked)$")
TIED_COPY = "lm_head.weight"  # of the embedding


def published(architecture: str, variable: str) -> Published:
    name, axes = _TABLES[architecture][re.sub(r"\d+", "#", variable)]
    return Published(name.format(*(int(n) - 1 for n in re.findall(r"\d+", variable))), axes)
