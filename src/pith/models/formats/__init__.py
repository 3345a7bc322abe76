"""The wire formats."""

from importlib import import_module

from pith.core.model import ModelInfo
from pith.models.formats.wire import WireModel
from pith.models.http import Endpoint, Key
from pith.models.settings import ModelSettings


def create(api: str, url: str, key: Key, info: ModelInfo, settings: ModelSettings) -> WireModel:
    """Each format is the module of its name, and its class is that name with `Model` added."""
    kind: type[WireModel] = getattr(import_module(f"{__name__}.{api}"), f"{api.title()}Model")
    silence = settings.silence_timeout or (None if info.local else 900)
    return kind(Endpoint(url, key.headers(api), key.variable, silence), info)
