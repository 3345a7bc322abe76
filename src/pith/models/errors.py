"""Reads a server's error: can a retry help, and what should the user do? The wordings are in `providers`."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import Any

from pith.core.model import Fault, ModelError
from pith.models.providers import find_in_error

LONGEST_ERROR = 20_000  # characters that are read, since some errors quote the whole request
_STATUS_BY_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "request_too_large": 413,
}
_ABOUT_THE_KEY = re.compile(
    r"\b(invalid|missing|expired|no|bad|wrong)\b.{0,16}\b(key|token|credentials)\b|not authenticated", re.IGNORECASE
)
_WAIT = re.compile(r'(?:"retryDelay": "|(?:retry|try again) in )((?:\d+(?:\.\d+)?(?:ms|[hms]))+)\b', re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Rejected(ModelError):
    """The server rejected the request, and a wire format may know what to change."""

    def __init__(self, message: str, detail: str, whole: str, fault: Fault = "fatal") -> None:
        super().__init__(message, fault)
        self.detail, self.whole = detail, whole  # the server's message, and that with its codes


class UnparsedCall(ModelError):
    """The server could not parse the model's tool call. That is the model's mistake, so it should be told."""

    def __init__(self, detail: str, written: str) -> None:
        super().__init__(f"The server could not parse the model's tool call: {detail}.")
        self.detail, self.written = detail, written


class OutOfCredit(ModelError):
    """No retry helps, but another provider would."""


class UnknownModel(ModelError):
    """Lets a wire format add the names that the server does know."""


def classify(status: int | None, body: Any, headers: Mapping[str, str], url: str, key_variable: str) -> ModelError:
    """`status` is None for an error that came inside a stream."""
    fields, message = _unwrap(body)
    status = status or _status_in(fields)
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw"):  # OpenRouter's real cause
        fields, message = _unwrap(metadata["raw"])
    whole = f"{message} {json.dumps(fields)}"[:LONGEST_ERROR]
    detail = " ".join(re.sub(r"</?(html|head|body|title|h1|p|center|hr)>", " ", message).split())[:400].rstrip(".")
    with_status = f"{detail} (HTTP {status})" if status else detail
    means, rejected = partial(find_in_error, text=whole), partial(Rejected, detail=detail, whole=whole)

    # These two quote the conversation, which may hold any of the other wordings.
    if means("bad_call"):
        return UnparsedCall(detail, str(fields.get("failed_generation") or ""))
    if means("policy"):
        text = f"The provider refused under its usage policy: {with_status}. Reword the request, or /rewind past it."
        return rejected(text) if "image_content" in whole else ModelError(text)
    if means("over_rate") or (status != 429 and means("overflow")):
        window = int(found[1]) if (found := means("window")) else None
        advice = "Start a new session, or give the server a larger window."
        return ModelError(f"The prompt does not fit the model's window: {detail}. {advice}", "overflow", window=window)
    if status == 413:  # about bytes: images are left out first, and then the history is compacted
        return rejected(f"The request is too large for the server: {with_status}.", fault="overflow")
    if means("no_tools"):
        return ModelError(f"The server refuses tools: {detail}. Choose a model that has them.", "no_tools")
    if status == 402 or means("no_credit") or (means("spend_limit") and "retry-after" not in headers):
        advice = "Add credit or raise the limit, or choose another model."
        return OutOfCredit(f"The account is out of credit, or at its spend limit: {with_status}. {advice}")
    if status == 401 or means("bad_key") or (status == 403 and _ABOUT_THE_KEY.search(detail)):
        return ModelError(f"The server refused the API key: {with_status}. Set {key_variable} to a key for {url}.")
    if status == 403:
        advice = "Check that this account may use this model from this network, or choose another with --model."
        return ModelError(f"The server denied access: {with_status}. {advice}")
    if "Jinja Exception" in whole:
        return rejected(f"The model's chat template rejected the conversation: {detail}. Try another model.")
    if means("loading") and status in (None, 503):
        return ModelError("The server is loading the model.", "loading")
    if means("no_images"):  # under any status: llama.cpp says 500, and OpenRouter 404
        return rejected(f"The server refuses images: {with_status}.")
    if status in (400, 404, 422) and means("no_model"):
        return UnknownModel(f"The server does not know that model: {with_status}. Choose another with --model.")
    if status in (404, 405) or (status and status < 400):
        return ModelError(f"There is no model API at {url} (HTTP {status}). Check --base-url; most end in /v1.")
    temporary = status is None or status in (408, 409, 425, 429) or (status >= 500 and status != 501)
    temporary &= not (means("bad_effort") or means("bad_reasoning"))
    if headers.get("x-should-retry", str(temporary).lower()) == "true":
        return ModelError(f"The server failed: {with_status}.", "transient", wait=_wait(headers, whole))
    return rejected(f"The server rejected the request: {with_status}.")


def _unwrap(body: Any) -> tuple[dict[str, Any], str]:
    """An error's fields and its message, in any of the usual shapes."""
    if isinstance(body, str):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            return {}, body
    error = body.get("error") or body if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return {}, error if isinstance(error, str) else json.dumps(error)
    message = error.get("message") or error.get("detail") or error
    return error, message if isinstance(message, str) else json.dumps(message)


def _status_in(fields: Mapping[str, Any]) -> int | None:
    code = str(fields.get("code") or fields.get("status"))
    if re.match(r"invalid_|data_residency|.*image", code):  # as in a failed response
        return 400
    return int(code) if re.fullmatch(r"[45]\d\d", code) else _STATUS_BY_TYPE.get(str(fields.get("type")))


def _wait(headers: Mapping[str, str], whole: str) -> float | None:
    """Seconds until the next try, from the headers or else from the body."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    if date := parsedate_tz(value):
        return max(0, mktime_tz(date) - time.time())
    if found := _WAIT.search(whole):
        return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+)(ms|[hms])", found[1].lower()))
    return None
