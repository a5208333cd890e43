"""Where a language model keeps its weights, and whether it can be run in 8 bits.

A model that cannot is run by transformers. Importing this module does not import Numba.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from engine.models import hub

_NO_WINDOW = 2**31


class Names(NamedTuple):
    """These are the names that an architecture gives its modules. Several make one matrix."""

    body: str
    words: str
    positions: str | None  # None if queries and keys are rotated instead.
    blocks: str
    attention_norm: str
    project: tuple[str, ...]
    mix: tuple[str, ...]
    feed_norm: str
    widen: tuple[str, ...]
    narrow: tuple[str, ...]
    final_norm: str


_GPT2 = Names(
    body="transformer",
    words="wte",
    positions="wpe",
    blocks="h",
    attention_norm="ln_1",
    project=("attn.c_attn",),
    mix=("attn.c_proj",),
    feed_norm="ln_2",
    widen=("mlp.c_fc",),
    narrow=("mlp.c_proj",),
    final_norm="ln_f",
)
_NEO = _GPT2._replace(
    project=tuple(f"attn.attention.{kind}_proj" for kind in "qkv"),
    mix=("attn.attention.out_proj",),
)
_LLAMA = Names(
    body="model",
    words="embed_tokens",
    positions=None,
    blocks="layers",
    attention_norm="input_layernorm",
    project=tuple(f"self_attn.{kind}_proj" for kind in "qkv"),
    mix=("self_attn.o_proj",),
    feed_norm="post_attention_layernorm",
    widen=("mlp.gate_proj", "mlp.up_proj"),
    narrow=("mlp.down_proj",),
    final_norm="norm",
)


@dataclass(frozen=True)
class Layout:
    """A layout describes a model. Its sizes have the names that transformers gives them."""

    names: Names
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    max_position_embeddings: int
    windows: tuple[int, ...]  # How many tokens each layer's attention sees.
    activation: str
    epsilon: float
    scale: float  # Of attention's scores.
    is_tied: bool  # Whether the output layer is the table of embeddings.
    is_transposed: bool = False  # Whether matrices are stored as [in, out].
    rotation_base: float | None = None

    @property
    def num_hidden_layers(self) -> int:
        return len(self.windows)


def layout_of(folder: Path) -> Layout | None:
    """Describe the model in a folder, or return None if it has anything that the kernels lack."""
    config = hub.check_language_model(folder, folder)
    describe = _FAMILIES.get(config["model_type"])
    try:
        layout = describe(config) if describe else None
    except (KeyError, TypeError, ZeroDivisionError):  # It relies on a default of transformers'.
        return None
    if not layout or layout.activation not in ("silu", "gelu", "gelu_new"):
        return None
    if any(width % 64 for width in (layout.hidden_size, layout.intermediate_size, layout.head_dim)):
        return None
    return layout


def _gpt2(config: dict[str, Any]) -> Layout | None:
    if config.get("scale_attn_by_inverse_layer_idx") or config.get("scale_attn_weights") is False:
        return None
    width, heads = config["n_embd"], config["n_head"]
    return Layout(
        names=_GPT2,
        hidden_size=width,
        intermediate_size=config.get("n_inner") or 4 * width,
        num_attention_heads=heads,
        num_key_value_heads=heads,
        head_dim=width // heads,
        max_position_embeddings=config["n_positions"],
        windows=(_NO_WINDOW,) * config["n_layer"],
        activation=config["activation_function"],
        epsilon=config["layer_norm_epsilon"],
        scale=(width // heads) ** -0.5,
        is_tied=config.get("tie_word_embeddings", True),
        is_transposed=True,
    )


def _neo(config: dict[str, Any]) -> Layout:
    width, heads, kinds = config["hidden_size"], config["num_heads"], config["attention_layers"]
    return Layout(
        names=_NEO,
        hidden_size=width,
        intermediate_size=config.get("intermediate_size") or 4 * width,
        num_attention_heads=heads,
        num_key_value_heads=heads,
        head_dim=width // heads,
        max_position_embeddings=config["max_position_embeddings"],
        windows=tuple(config["window_size"] if kind == "local" else _NO_WINDOW for kind in kinds),
        activation=config["activation_function"],
        epsilon=config["layer_norm_epsilon"],
        scale=1.0,
        is_tied=config.get("tie_word_embeddings", True),
    )


def _llama(config: dict[str, Any]) -> Layout | None:
    rotation = config.get("rope_parameters") or {"rope_theta": config["rope_theta"]}
    if config.get("rope_scaling") or rotation.get("rope_type", "default") != "default":
        return None
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_width = config.get("head_dim") or width // heads
    return Layout(
        names=_LLAMA,
        hidden_size=width,
        intermediate_size=config["intermediate_size"],
        num_attention_heads=heads,
        num_key_value_heads=config.get("num_key_value_heads") or heads,
        head_dim=head_width,
        max_position_embeddings=config["max_position_embeddings"],
        windows=(_NO_WINDOW,) * config["num_hidden_layers"],
        activation=config["hidden_act"],
        epsilon=config["rms_norm_eps"],
        scale=head_width**-0.5,
        is_tied=config.get("tie_word_embeddings", False),
        rotation_base=rotation["rope_theta"],
    )


_FAMILIES = {"gpt2": _gpt2, "gpt_neo": _neo, "llama": _llama, "qwen2": _llama}
