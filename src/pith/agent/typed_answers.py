"""A final answer of a type that the program chooses: `agent.run(task, answer=Review)`."""

import re
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from pith.core.agent import Agent
from pith.core.events import Outcome
from pith.core.messages import Json, UserMessage
from pith.core.model import Request

T = TypeVar("T")
MOST_CORRECTIONS = 2
OWNER = "pith.typed_answer"


class TypedOutcome(Outcome, Generic[T]):
    """An outcome, with its answer decoded."""

    value: T | None  # None when the turn ended without an answer of that type


async def run_typed(agent: Agent, task: str | UserMessage, shape: type[T]) -> TypedOutcome[T]:
    """Asks in words, so the prefix stays as it is. An answer that does not fit goes back with the reason."""
    schema = _schema(shape)
    demand = f"Your final answer must be JSON alone, in this JSON Schema:\n{msgspec.json.encode(schema).decode()}"
    message = UserMessage(task) if isinstance(task, str) else task
    corrections, correcting = 0, False

    def check(outcome: Outcome) -> str | None:
        nonlocal corrections, correcting
        if outcome.status != "done":
            return None
        try:
            decode(agent.filter(outcome.answer), shape)
        except ValueError as error:
            if corrections < MOST_CORRECTIONS:
                corrections, correcting = corrections + 1, True
                return f"That answer cannot be used: {error}\n{demand}"
            agent.stop("stopped", f"The model gave no answer of the type asked for: {error}")
        return None

    def constrain(request: Request) -> Request | None:
        """Local servers can hold a reply to any schema. Hosted ones reject many, and seldom need it."""
        nonlocal correcting
        wanted, correcting = correcting and agent.model.info.local, False
        return replace(request, schema=schema, may_call=False) if wanted else None

    agent.hooks.add("before_stop", check, OWNER)
    agent.hooks.add("before_request", constrain, OWNER)
    try:
        outcome = await agent.run_async(replace(message, text=f"{message.text}\n\n{demand}"))
    finally:
        agent.hooks.remove(OWNER)
    try:
        return TypedOutcome(**asdict(outcome), value=decode(outcome.answer, shape))
    except ValueError as error:
        if outcome.status == "done":  # a hook ended the turn, or changed the answer
            outcome = replace(outcome, status="stopped", reason=f"The answer is not of the type asked for: {error}")
        return TypedOutcome(**asdict(outcome), value=None)


def _schema(shape: Any) -> Json:
    schema: Json = shape.model_json_schema() if _is_pydantic(shape) else msgspec.json.schema(shape)
    name = schema.get("$ref", "").rpartition("/")[2]
    if schema.keys() != {"$ref", "$defs"} or schema["$ref"] != f"#/$defs/{name}":
        return schema
    if repr(schema["$ref"]) in repr(schema["$defs"]):  # a type that holds itself needs its name
        return schema
    rest = {key: value for key, value in schema["$defs"].items() if key != name}
    top: Json = schema["$defs"][name]
    return top | ({"$defs": rest} if rest else {})


def decode(answer: str, shape: Any) -> Any:
    """Models like to put JSON in a fence. With two fences there is no telling which is meant."""
    fenced = re.findall(r"(?ms)^```(?:json)?[ \t]*\n(.*?)^```", answer)
    text = fenced[0] if len(fenced) == 1 else answer
    return shape.model_validate_json(text) if _is_pydantic(shape) else msgspec.json.decode(text, type=shape)


def _is_pydantic(shape: Any) -> bool:
    return hasattr(shape, "model_validate_json")
