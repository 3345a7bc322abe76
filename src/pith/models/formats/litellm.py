"""Every other provider, through LiteLLM, which hands back Chat Completions chunks. An optional extra."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pith.core.messages import Json
from pith.core.model import ModelError, ModelInfo, Request
from pith.host import installing
from pith.models import effort
from pith.models.errors import classify
from pith.models.formats.builder import cut_off
from pith.models.formats.chat import ChatModel
from pith.models.http import Endpoint
from pith.models.streams import DONE


class LitellmModel(ChatModel):
    """LiteLLM finds the provider's address and key by itself, unless the endpoint names them."""

    def __init__(self, endpoint: Endpoint, info: ModelInfo) -> None:
        if not find_spec("litellm"):
            raise ModelError(f"LiteLLM is not installed. Add it with: {installing.extra('litellm')}")
        if not info.name:
            raise ModelError("LiteLLM needs a model's name, such as --model litellm/groq/llama-3.3-70b-versatile.")
        super().__init__(endpoint, info)

    def body(self, request: Request) -> Json:
        return super().body(request) | (effort.by_level(request.think) if request.think else {})

    async def names(self) -> list[str]:
        return []

    async def chunks(self, body: Json, ended: Callable[[], bool]) -> AsyncGenerator[Json, None]:
        litellm = await asyncio.to_thread(_load)  # it takes seconds
        key = self.endpoint.headers.get("Authorization", "").removeprefix("Bearer ")
        place = (
            {"api_base": self.endpoint.url, "api_key": key or "none"} if self.endpoint.url else {"api_key": key or None}
        )
        stream = None
        try:
            stream = await litellm.acompletion(**body, **place, drop_params=True, max_retries=0, num_retries=0)
            async for chunk in stream:
                yield chunk.model_dump(exclude_none=True)
        except Exception as error:  # it has a class for every error of every provider
            failure = {"error": {"message": str(error).partition("\nTraceback")[0]}}
            status = getattr(error, "status_code", 400)
            raise classify(
                status, failure, {}, self.endpoint.url or self.info.name, "the provider's variable"
            ) from None
        finally:
            if stream is not None:
                await stream.aclose()
        # It makes up a finish reason for a stream that merely stopped.
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            raise cut_off()
        yield DONE


def _load() -> Any:
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # else it downloads a price list on import
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # else it reads a .env, trusted or not
    litellm: Any = import_module("litellm")
    litellm.suppress_debug_info, litellm.telemetry = True, False
    return litellm
