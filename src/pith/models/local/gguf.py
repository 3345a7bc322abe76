"""Reads from a GGUF file's header what sizing needs. The `gguf` package takes seconds for this."""

import re
import struct
from pathlib import Path
from typing import Any, BinaryIO

from pith.core.model import ModelError
from pith.models.local.sizing import LEAST_WINDOW, Shape

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_HYBRID = ("ssm.", "wkv.", "shortconv.", "full_attention_interval", "attention.sliding_window")
_LONGEST = 1 << 24  # of any string or list: more is damage


def shape_of(path: Path) -> Shape:
    try:
        facts, *_ = [_header(part) for part in parts_of(path)]
        prefix = f"{facts['general.architecture']}."
        own = {key.removeprefix(prefix): value for key, value in facts.items()}
        return Shape(
            weights=sum(part.stat().st_size for part in parts_of(path)),
            per_token=_cache_per_token(own),
            window=own.get("context_length") or LEAST_WINDOW,
            hybrid=any(value and key.startswith(_HYBRID) for key, value in own.items()),
        )
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    except (ValueError, TypeError, LookupError, struct.error, RecursionError):
        raise ModelError(f"{path} is not a language model in GGUF form, or it is damaged. Download it again.") from None


def parts_of(path: Path) -> list[Path]:
    if not (split := re.fullmatch(r"(.*)-\d{5}-of-(\d{5})\.gguf", path.name)):
        return [path]
    return [path.with_name(f"{split[1]}-{n:05}-of-{split[2]}.gguf") for n in range(1, int(split[2]) + 1)]


def _cache_per_token(facts: dict[str, Any]) -> int:
    """Keys and values in 16 bits. Sliding windows are counted as whole ones, which errs towards fitting."""
    heads = facts.get("attention.head_count") or 1
    heads = max(heads) if isinstance(heads, list) else heads
    cached = facts.get("attention.head_count_kv", heads)
    attending = facts["block_count"] // (facts.get("full_attention_interval") or 1)
    all_heads = sum(cached) if isinstance(cached, list) else cached * attending
    width = facts.get("embedding_length", 0) // heads
    return int(all_heads * 2 * (facts.get("attention.key_length", width) + facts.get("attention.value_length", width)))


def _header(path: Path) -> dict[str, Any]:
    if path.exists() and not path.is_file():
        raise ValueError("not a file")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF" or _number(file, "I") < 2:
            raise ValueError("not GGUF")
        tensors, pairs = _count(file), _count(file)
        facts = {_string(file): _value(file, _number(file, "I")) for _ in range(pairs)}
        starts = []
        for _ in range(tensors):
            _string(file)  # its name
            file.seek(8 * _number(file, "I") + 4, 1)  # its dimensions and type
            starts.append(_number(file, "Q"))
        data = path.stat().st_size - file.tell()
    if starts and max(starts) >= data:
        raise ValueError("cut short")
    return facts


def _value(file: BinaryIO, kind: int) -> Any:
    if kind == _STRING:
        return _string(file)
    if kind == _ARRAY:
        kind = _number(file, "I")
        return [_value(file, kind) for _ in range(_count(file))]
    return _number(file, _NUMBERS[kind])


def _string(file: BinaryIO) -> str:
    return file.read(_count(file)).decode(errors="replace")


def _count(file: BinaryIO) -> int:
    count: int = _number(file, "Q")
    if count > _LONGEST:
        raise ValueError("too long")
    return count


def _number(file: BinaryIO, code: str) -> Any:
    return struct.unpack("<" + code, file.read(struct.calcsize(code)))[0]
