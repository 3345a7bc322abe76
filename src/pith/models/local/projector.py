"""A model's vision projector: the second GGUF file, named mmproj, with which llama.cpp takes images."""

import re
from collections.abc import Iterable
from pathlib import Path

_QUANT = re.compile(r"(?i)[-._](?:UD-)?(?:I?Q\d\w*|B?F(?:16|32)|MXFP4\w*)(?:-\d{5}-of-\d{5})?\.gguf$")
_PRECISIONS = ("f16", "bf16", "q8_0")  # best first; F32 is twice the size


def choose(model: str, names: Iterable[str]) -> str | None:
    """Among a folder's or a repository's files: one named after the model, or any if no other model is there."""
    weights = sorted(name for name in names if name.endswith(".gguf") and "imatrix" not in name.lower())
    found = [name for name in weights if "mmproj" in name.lower()]
    if any(_stem(name) != _stem(model) for name in weights if name not in found):
        found = [name for name in found if _stem(name) == _stem(model)]

    def rank(name: str) -> int:
        words = re.split(r"[-.]", name.lower())
        return next((at for at, precision in enumerate(_PRECISIONS) if precision in words), len(_PRECISIONS))

    return min(found, key=rank, default=None)


def beside(model: Path) -> Path | None:
    name = choose(model.name, (path.name for path in model.parent.glob("*.gguf") if path.is_file()))
    return model.with_name(name) if name else None


def _stem(name: str) -> str:
    bare = re.sub(r"(?i)^mmproj[-._]|[-._]mmproj", "", Path(name).name)
    return _QUANT.sub("", bare).removesuffix(".gguf").lower()
