"""Converts safetensors of the Llama family to a quantised GGUF file, in one pass and a tensor at a time.

llama.cpp's own converter needs PyTorch, and a second pass over a full-size copy to quantise.
"""

import json
import math
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quant
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from pith.core.events import State
from pith.core.messages import Json
from pith.models import Emit
from pith.models.local.library import Unavailable

QUANTS = ("Q4_0", "Q5_0", "Q8_0", "F16")  # the first is the default, and the fastest on a CPU
_ARCHITECTURES = {
    "LlamaForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "SmolLM3ForCausalLM": gguf.MODEL_ARCH.SMOLLM3,
    "GraniteForCausalLM": gguf.MODEL_ARCH.GRANITE,
}
_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp's name for each way of splitting text before the merges.
_PRE_TOKENIZERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_LLAMA_3_WORDS, "ByteLevel"): "llama-bpe",
}
_STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_CHUNK = 1 << 20  # weights at a time, so that the work stays in the CPU's cache


def knows(folder: Path) -> bool:
    try:
        config, tokenizer = _json(folder / "config.json"), _json(folder / "tokenizer.json")
        rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
        return bool(
            config["architectures"][0] in _ARCHITECTURES
            and rope.get("rope_type", rope.get("type", "default")) == "default"
            and not config.get("quantization_config")
            and not tokenizer.get("normalizer")
            and _pre_tokenizer(tokenizer)
        )
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return False


def convert(folder: Path, target: Path, quant: str, emit: Emit) -> None:
    config = _json(folder / "config.json")
    architecture = _ARCHITECTURES[config["architectures"][0]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    try:
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        _add_hyperparameters(writer, config)
        _add_sampling(writer, folder / "generation_config.json")
        _add_tokenizer(writer, folder, config["vocab_size"])
        _write(writer, _tensors(folder, architecture, config), config, Quant[quant], emit)
    except (ValueError, LookupError, TypeError) as error:
        target.unlink(missing_ok=True)
        advice = "Choose a repository that has GGUF files."
        raise Unavailable(f"This model cannot be converted ({type(error).__name__}: {error}). {advice}") from None
    finally:
        writer.close()


def _add_hyperparameters(writer: gguf.GGUFWriter, config: Json) -> None:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base((config | (config.get("rope_parameters") or {})).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    granite_scales = {
        "attention_multiplier": writer.add_attention_scale,
        "embedding_multiplier": writer.add_embedding_scale,
        "residual_multiplier": writer.add_residual_scale,
        "logits_scaling": writer.add_logit_scale,
    }
    for key, add in granite_scales.items():
        if key in config:
            add(config[key])


def _add_sampling(writer: gguf.GGUFWriter, path: Path) -> None:
    """The publisher's advice becomes the server's default."""
    advice = _json(path) if path.exists() else {}
    if advice.get("temperature") is not None:
        writer.add_sampling_temp(advice["temperature"])
    if advice.get("top_p") is not None:
        writer.add_sampling_top_p(advice["top_p"])
    if advice.get("top_k") is not None:
        writer.add_sampling_top_k(advice["top_k"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    tokens = [(f"[PAD{number}]", gguf.TokenType.UNUSED) for number in range(size)]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = (text, gguf.TokenType.NORMAL)
    for added in tokenizer.get("added_tokens", []):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer))
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=size)
    special.add_special_token.setdefault("bos", False)  # else llama.cpp guesses from the pre-tokenizer
    special.add_to_gguf(writer, quiet=True)


def _pre_tokenizer(tokenizer: Json) -> str:
    steps = tokenizer["pre_tokenizer"].get("pretokenizers", [tokenizer["pre_tokenizer"]])
    return _PRE_TOKENIZERS.get(tuple(step.get("pattern", {}).get("Regex") or step["type"] for step in steps), "")


def _tensors(folder: Path, architecture: gguf.MODEL_ARCH, config: Json) -> dict[str, LocalTensor]:
    """By their names in GGUF."""
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = {}
    for path in sorted(folder.glob("model*.safetensors")):
        for name, tensor in SafetensorsLocal(path).tensors.items():
            if name.endswith("rotary_emb.inv_freq"):  # llama.cpp computes these
                continue
            if not (renamed := names.get_name(name, try_suffixes=(".weight", ".bias"))):
                raise ValueError(f"unknown tensor {name}")
            tensors[renamed] = tensor
    if not tensors:
        raise ValueError("no model*.safetensors")
    return tensors


def _write(writer: gguf.GGUFWriter, tensors: dict[str, LocalTensor], config: Json, quant: Quant, emit: Emit) -> None:
    output = "output.weight" if "output.weight" in tensors else "token_embd.weight"
    kinds = {name: _kind(tensor.shape, quant, name == output) for name, tensor in tensors.items()}
    sizes = {name: math.prod(gguf.quant_shape_to_byte_shape(tensors[name].shape, kinds[name])) for name in tensors}
    for name, tensor in tensors.items():
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), sizes[name], kinds[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(sizes.values())
    for name, tensor in tensors.items():
        writer.write_tensor_data(_quantised(_in_gguf_order(name, tensor, config), kinds[name]))
        done += sizes[name]
        emit(State("download", {"name": f"converting to {quant.name}", "done": done, "total": total}))


def _kind(shape: tuple[int, ...], quant: Quant, is_output: bool) -> Quant:
    if len(shape) == 1:
        return Quant.F32
    if quant == Quant.F16 or shape[-1] % gguf.GGML_QUANT_SIZES[quant][0]:
        return Quant.F16
    return Quant.Q8_0 if is_output else quant  # errors in the last layer change the choice of token most


def _in_gguf_order(name: str, tensor: LocalTensor, config: Json) -> NDArray[Any]:
    """Transformers rotates each head's two halves against each other, and llama.cpp neighbouring pairs."""
    values = np.asarray(tensor.mmap_bytes()).view(_STORED[tensor.dtype]).reshape(tensor.shape)
    heads = config["num_attention_heads"]
    if ".attn_k." in name:
        heads = config.get("num_key_value_heads") or heads
    elif ".attn_q." not in name:
        return values
    return values.reshape(heads, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)


def _quantised(values: NDArray[Any], kind: Quant) -> NDArray[Any]:
    def chunk(part: NDArray[Any]) -> NDArray[Any]:
        is_bf16 = part.dtype.kind == "u"  # the upper half of a float32
        return gguf.quantize((part.astype(np.uint32) << 16).view(np.float32) if is_bf16 else part.astype("f4"), kind)

    return np.concatenate([chunk(part) for part in np.array_split(values, 1 + values.size // _CHUNK)])


def _json(path: Path) -> Json:
    found: Json = json.loads(path.read_bytes())
    return found
