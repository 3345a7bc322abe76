"""Safetensors become a quantised GGUF file, from a tiny model with seeded weights."""

import json
import struct

import gguf
import numpy as np
import pytest

from pith.core.events import State
from pith.core.model import ModelError
from pith.host.folders import Folders
from pith.models.local import convert, library
from support.hub import Hub, User

CONFIG = {
    "architectures": ["SmolLM3ForCausalLM"],
    "hidden_size": 64,
    "intermediate_size": 48,
    "max_position_embeddings": 512,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 1,
    "rms_norm_eps": 1e-6,
    "rope_theta": 5e6,
    "vocab_size": 5,
    "eos_token_id": 3,
}
TOKENIZER = {
    "pre_tokenizer": {"type": "ByteLevel"},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
    "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
}
SHAPES = {
    "model.embed_tokens.weight": (5, 64),
    "model.layers.0.self_attn.k_proj.weight": (32, 64),
    "model.layers.0.mlp.down_proj.weight": (64, 48),
    "model.norm.weight": (64,),
}
WEIGHTS = {name: np.random.default_rng(1).uniform(-1, 1, shape).astype("f4") for name, shape in SHAPES.items()}


def repository(weights=WEIGHTS, config=CONFIG):
    header, data = {}, b""
    for name, values in weights.items():
        bf16 = (values.view("u4") >> 16).astype("<u2").tobytes()
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": [len(data), len(data) + len(bf16)]}
        data += bf16
    head = json.dumps(header).encode()
    texts = {"config.json": config, "tokenizer.json": TOKENIZER, "tokenizer_config.json": {"chat_template": "{{ 1 }}"}}
    files = {name: json.dumps(value).encode() for name, value in texts.items()}
    return files | {"model.safetensors": struct.pack("<Q", len(head)) + head + data}


@pytest.fixture
def hub(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.origin)
    return Hub(server)


def test_safetensors_are_converted_and_quantised_with_progress(hub):
    hub.publish("a/b", repository())
    path = (user := User(yes=True)).installer.model("local:a/b:Q4_0").path
    assert sorted(file.name for file in path.parent.iterdir()) == ["model.gguf", "model.json"]
    steps = [e.value for e in user.events if isinstance(e, State) and e.value["name"] == "converting to Q4_0"]
    assert len(steps) == 4 and steps[0]["done"] < steps[-1]["done"] == steps[-1]["total"]

    reader = gguf.GGUFReader(path)
    facts = {key: field.contents() for key, field in reader.fields.items()}
    assert facts["tokenizer.ggml.tokens"] == ["a", "b", "ab", "<end>", "[PAD4]"]
    assert (facts["tokenizer.ggml.merges"], facts["tokenizer.chat_template"]) == (["a b"], "{{ 1 }}")
    assert (facts["smollm3.rope.freq_base"], facts["tokenizer.ggml.eos_token_id"]) == (5e6, 3)
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    interleaved = [16 * head + 8 * half + row for head in range(2) for row in range(8) for half in range(2)]
    embedding, keys, down, norm = WEIGHTS.values()
    for name, kind, expected, error in (
        ("token_embd.weight", "Q8_0", embedding, 0.01),
        ("blk.0.attn_k.weight", "Q4_0", keys[interleaved], 0.13),
        ("blk.0.ffn_down.weight", "F16", down, 0.005),
        ("output_norm.weight", "F32", norm, 0.005),
    ):
        assert tensors[name].tensor_type.name == kind
        assert abs(gguf.dequantize(tensors[name].data, tensors[name].tensor_type) - expected).max() < error


def test_a_quant_that_cannot_be_made_is_replaced_with_a_warning(hub):
    hub.publish("a/b", repository())
    (user := User(yes=True)).installer.model("local:a/b:IQ2_M")
    assert "can be converted to Q4_0, Q5_0, Q8_0, F16, so it gets Q8_0" in user.told()


def test_a_tensor_that_is_not_understood_is_never_dropped(hub):
    hub.publish("a/b", repository(WEIGHTS | {"model.surprise.weight": np.ones(4, "f4")}))
    with pytest.raises(ModelError, match=r"unknown tensor model\.surprise"):
        User(yes=True).installer.model("local:a/b")
    assert library.pulled(Folders.find()) == []


def test_other_models_are_left_to_ollama(work):
    work.put(repository())
    assert convert.knows(work.path)
    for change in ({"architectures": ["Gemma3ForCausalLM"]}, {"rope_scaling": {"rope_type": "llama3"}}):
        work.put(repository(config=CONFIG | change))
        assert not convert.knows(work.path)
