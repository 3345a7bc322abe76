"""Reads a server's error: can a retry help, and what should the user do?"""

import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from pith.core.model import ModelError

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|exceeds? the (available |model's )?context|prompt is too long"
    r"|maximum context length|input token count.*exceeds|exceeded model token limit|context size has been exceeded"
    r"|greater than the context length|trying to keep the first|exceeds? context limit|too large for model with",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r'"n_ctx": (\d+)|maximum context length is (\d+)|> (\d+) maximum|context size \((\d+)|context length of only (\d+)'
    r"|tokens allowed \((\d+)|token limit:? (\d+)|n_ctx: (\d+)|model with (\d+) maximum"
)
_NO_TOOLS = re.compile(r"not support tools|support tool use|enable-auto-tool-choice|requires --jinja", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model_not_found|model.{0,120}(not found|not exist)|(invalid|unknown|no such) model|\"model: ", re.IGNORECASE
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|insufficient balance|balance is too low|spend(ing)? (cap|limit)|usage limits?\b", re.IGNORECASE
)
_NO_IMAGES = re.compile(
    r"image input is not supported|support image input|missing data required for image", re.IGNORECASE
)
_LOADING = re.compile(r"loading model|model is (still |currently )?loading", re.IGNORECASE)


def classify(status: int | None, body: Any, headers: Mapping[str, str], url: str, key_variable: str) -> ModelError:
    """`status` is None for an error that came inside a stream."""
    error = body.get("error") or body if isinstance(body, dict) else body
    whole = error if isinstance(error, str) else json.dumps(error)
    message = (error.get("message") or error.get("detail") or whole) if isinstance(error, dict) else whole
    detail = " ".join(re.sub(r"</?(html|head|body|title|h1|p|center|hr)>", " ", str(message)).split())[:400].rstrip(".")
    if status is None and isinstance(error, dict):
        code = str(error.get("code") or error.get("status"))
        code = "400" if code.startswith("invalid_") else code  # as in a failed response
        by_type = {"invalid_request_error": 400, "authentication_error": 401, "permission_error": 403}
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else by_type.get(str(error.get("type")))
    with_status = f"{detail} (HTTP {status})" if status else detail

    if status != 429 and _OVERFLOW.search(whole):
        window = next((int(n) for groups in _WINDOW.findall(whole) for n in groups if n), None)
        cure = "Start a new session, or give the server a larger window."
        return ModelError(f"The prompt does not fit the model's window: {detail}. {cure}", "overflow", window=window)
    if _NO_TOOLS.search(whole):
        return ModelError(f"The server refuses tools: {detail}. Choose a model that has them.", "no_tools")
    if status in (401, 403) or "API_KEY_INVALID" in whole or "pass a valid API key" in whole:  # Gemini says 400
        return ModelError(f"The server refused the API key: {with_status}. Set {key_variable} to a key for {url}.")
    if status == 402 or (_NO_CREDIT.search(whole) and "retry-after" not in headers):
        return OutOfCredit(f"The account is out of credit: {with_status}. Add some, or choose another model.")
    if "Jinja Exception" in whole:
        return ModelError(f"The model's chat template rejected the conversation: {detail}. Try another model.")
    if _LOADING.search(whole) and status in (None, 503):
        return ModelError("The server is loading the model.", "loading")
    if _NO_IMAGES.search(whole):  # under any status: llama.cpp says 500, and OpenRouter 404
        return Rejected(f"The server refuses images: {with_status}.", detail)
    if status in (400, 404, 422) and _NO_MODEL.search(whole):
        return UnknownModel(f"The server does not know that model: {with_status}. Choose another with --model.")
    if status in (404, 405) or (status and status < 400):
        return ModelError(f"There is no model API at {url} (HTTP {status}). Check --base-url; most end in /v1.")
    temporary = status is None or status in (408, 409, 425, 429) or (status >= 500 and status != 501)
    if headers.get("x-should-retry", str(temporary).lower()) == "true":
        return ModelError(f"The server failed: {with_status}.", "transient", wait=_retry_after(headers))
    return Rejected(f"The server rejected the request: {with_status}.", detail)


class Rejected(ModelError):
    """The server rejected the request, and a wire format may know what to leave out."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


class OutOfCredit(ModelError):
    """No retry helps, but another provider would."""


class UnknownModel(ModelError):
    """Lets a wire format add the names that the server does know."""


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    date = parsedate_tz(value)
    return max(0, mktime_tz(date) - time.time()) if date else None
