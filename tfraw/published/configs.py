"""What config.json says of a network, as the keywords of our class for it.

The defaults are those of transformers, which leaves them out of the file. Other keys, such as the
rates of dropout, do not change what a trained network computes.
"""

from typing import Annotated, Any, ClassVar

import msgspec

from tfraw.errors import TfrawError, listed
from tfraw.published.repository import Repository

Size = Annotated[int, msgspec.Meta(ge=1, le=2**24)]
Depth = Annotated[int, msgspec.Meta(ge=1, le=1000)]
Positive = Annotated[float, msgspec.Meta(gt=0)]


class GPT2(msgspec.Struct):
    # The options that change the computation, each with the values that we implement.
    implemented: ClassVar[dict[str, list[Any]]] = {
        "architectures": [["GPT2LMHeadModel"]],
        "activation_function": ["gelu_new", "gelu_pytorch_tanh"],
        "scale_attn_weights": [True],
        "scale_attn_by_inverse_layer_idx": [False],
        "add_cross_attention": [False],
        "tie_word_embeddings": [True],
    }
    vocab_size: Size = 50257
    n_embd: Size = 768
    n_layer: Depth = 12
    n_head: Size = 12
    n_inner: Size | None = None
    n_positions: Size = 1024
    layer_norm_epsilon: Positive = 1e-5

    def sizes(self) -> dict[str, Any]:
        if self.n_embd % self.n_head:
            raise TfrawError(f"n_embd, {self.n_embd}, does not split into {self.n_head} heads")
        return {
            "width": self.n_embd,
            "blocks": self.n_layer,
            "heads": self.n_head,
            "inner": self.n_inner or 4 * self.n_embd,
            "context": self.n_positions,
            "epsilon": self.layer_norm_epsilon,
        }


class Rope(msgspec.Struct):
    rope_theta: Positive | None = None


class Llama(msgspec.Struct):
    implemented: ClassVar[dict[str, list[Any]]] = {
        "architectures": [["LlamaForCausalLM"]],
        "hidden_act": ["silu", "swish"],
        "attention_bias": [False],
        "mlp_bias": [False],
        "rope_scaling": [],
        "rope_parameters.rope_type": ["default"],
        "rope_parameters.type": ["default"],
        "rope_parameters.partial_rotary_factor": [1],
        "partial_rotary_factor": [1],
        "rope_interleaved": [False],
    }
    vocab_size: Size = 32000
    hidden_size: Size = 4096
    num_hidden_layers: Depth = 32
    num_attention_heads: Size = 32
    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    intermediate_size: Size = 11008
    max_position_embeddings: Size = 2048
    rope_theta: Positive = 10_000
    rope_parameters: Rope | None = None
    rms_norm_eps: Positive = 1e-6
    tie_word_embeddings: bool = False

    def sizes(self) -> dict[str, Any]:
        heads = self.num_attention_heads
        if heads % (key_heads := self.num_key_value_heads or heads):
            raise TfrawError(f"{heads} heads do not split into {key_heads} equal groups")
        return {
            "width": self.hidden_size,
            "blocks": self.num_hidden_layers,
            "heads": heads,
            "key_heads": key_heads,
            "head_width": self.head_dim or self.hidden_size // heads,
            "inner": self.intermediate_size,
            "context": self.max_position_embeddings,
            "base": (self.rope_parameters or Rope()).rope_theta or self.rope_theta,
            "epsilon": self.rms_norm_eps,
            "is_tied": self.tie_word_embeddings,
        }


class ResNet(msgspec.Struct):
    implemented: ClassVar[dict[str, list[Any]]] = {
        "architectures": [["ResNetForImageClassification"]],
        "problem_type": ["single_label_classification"],
        "layer_type": ["basic", "bottleneck"],
        "hidden_act": ["relu"],
        "num_channels": [3],
        "downsample_in_first_stage": [False],
        "downsample_in_bottleneck": [False],
    }
    embedding_size: Size = 64
    hidden_sizes: tuple[Size, ...] = (256, 512, 1024, 2048)
    depths: tuple[Depth, ...] = (3, 4, 6, 3)
    layer_type: str = "bottleneck"
    id2label: dict[str, str] = msgspec.field(
        default_factory=lambda: {"0": "LABEL_0", "1": "LABEL_1"}
    )

    def sizes(self) -> dict[str, Any]:
        if len(self.hidden_sizes) != len(self.depths):
            counts = f"{len(self.hidden_sizes)} hidden_sizes and {len(self.depths)} depths"
            raise TfrawError(f"config.json has {counts}")
        return {
            "stem": self.embedding_size,
            "widths": list(self.hidden_sizes),
            "depths": list(self.depths),
            "bottleneck": self.layer_type == "bottleneck",
        }


type Architecture = GPT2 | Llama | ResNet
_ARCHITECTURES: dict[str, type[Architecture]] = {"gpt2": GPT2, "llama": Llama, "resnet": ResNet}
_OF_ALL: dict[str, list[Any]] = {"auto_map": [], "quantization_config": []}  # code; integer weights


def read(repository: Repository) -> tuple[str, Architecture]:
    """The name of the architecture, and its configuration."""
    config = repository.read("config.json", dict[str, Any])
    if "model_type" not in config:
        raise TfrawError(
            f"config.json of {repository.name} has no model_type; expected a model that "
            "transformers saved, such as microsoft/resnet-18, and not one of timm or a run"
        )
    if (name := str(config["model_type"])) not in _ARCHITECTURES:
        raise TfrawError(
            f"the architecture of {repository.name} is {name}; tfraw has {listed(_ARCHITECTURES)}"
        )
    form = _ARCHITECTURES[name]
    require_implemented(config, _OF_ALL | form.implemented, f"config.json of {repository.name}")
    return name, repository.read("config.json", form)


def require_implemented(config: dict[str, Any], options: dict[str, list[Any]], file: str) -> None:
    """An option that is absent or null has its default, which is always implemented."""
    for option, allowed in options.items():
        value: Any = config
        for key in option.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None and value not in allowed:
            only = f"; it has only {listed(allowed)}" if allowed else ""
            raise TfrawError(
                f"{file} sets {option} to {value}, which tfraw does not implement{only}"
            )
