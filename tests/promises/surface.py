"""Finds today's public surface by using the product, and gives it as lines like those of surface.txt."""

import argparse
import inspect
import json
import re
import runpy
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import get_args, get_type_hints
from unittest import mock

import msgspec
from promises.driving import play

import pith
import pith.testing
from pith.agent import loader
from pith.testing import ScriptedModel, call
from support.server import Raw, chunk

FROZEN = Path(__file__).with_name("surface.txt")
# The public names that no __all__ lists. The manual must mention each.
PUBLIC = {
    "pith.testing": "ScriptedModel call together",
    "agent": """
        run run_async stream run_command close aclose tool on command use_model wrap_model ask emit note stop record
        records branch instructions settings parent trusted workspace settings_of is_set plugins variables state top
        listen can_ask notes tools add_tool commands running_call output_limit authorize call run_hooks spawn model
        bare_model connect consult spend busy turn context journal filter providers
    """,
    "agent.workspace": """
        root resolve origin locate relative show directory hidden hiding aliases folders boundary shell
    """,
    "agent.turn": "running status final denied answer steps usage changed",
    "agent.context": "messages prefix request",
    "agent.journal": "id path head records branch",
    "agent.filter": "add split",
}
NOT_PUBLIC = {"pith.Record.data", "pith.Action.tool", "pith.Reply.native"}
NEEDS = " needs only"
_JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}


def frozen():
    return [line for line in FROZEN.read_text(encoding="utf-8").splitlines() if line and not line.startswith("#")]


def beyond(these, those):
    """Those of `these` that `those` do not hold. To need less than was promised breaks nobody."""
    needs = {line.partition(NEEDS)[0]: set(line.split()) for line in those if NEEDS in line}
    held = {line for line in these if NEEDS in line and needs.get(line.partition(NEEDS)[0], {""}) <= set(line.split())}
    return [line for line in these if line not in held and line not in those]


def library(cli):
    for name in pith.__all__:
        yield from _thing(f"pith.{name}", getattr(pith, name))
    for name, thing in vars(pith.events).items():
        if isinstance(thing, type) and issubclass(thing, pith.events.Event):
            yield from _thing(f"pith.events.{name}", thing)
    model = ScriptedModel()
    with pith.create_agent(model, root=cli.root) as agent:
        owners = {"pith.testing": pith.testing, "agent": agent}
        parts = ("workspace", "turn", "context", "journal", "filter")
        owners |= {f"agent.{part}": getattr(agent, part) for part in parts}
        for label, owner in owners.items():
            for name in PUBLIC[label].split():
                if hasattr(owner, name):
                    yield from _thing(f"{label}.{name}", getattr(owner, name))
    yield from (f"library pith.testing.ScriptedModel.{name}" for name in vars(model) if name[0] != "_")


def flags(cli):
    yield from _flags_of("pith", top := _parser())
    for name in re.findall(r"(?m)^  pith (\w+)", top.format_help()):
        yield from _flags_of(f"pith {name}", parser := _parser(name))
        for verb in re.findall(rf"(?m)^ +pith {name} ([a-z]+)\b", parser.format_usage()):
            yield from _flags_of(f"pith {name} {verb}", _parser(name, verb))


def settings(cli):
    with pith.create_agent(ScriptedModel(), root=cli.root) as agent:
        yield from _settings_in(msgspec.inspect.type_info(type(agent.settings)), "")


def features(cli):
    names = [one.name for one in loader.builtin()]
    play(cli.root, model=ScriptedModel(), features=dict.fromkeys(names, True))
    return [f"features {name}" for name in names]


def tools(cli):
    (cli.root / ".agents/skills/one").mkdir(parents=True, exist_ok=True)
    (cli.root / ".agents/skills/one/SKILL.md").write_text("A skill, so that there is a tool for it.")
    model = ScriptedModel(call("more"), "done")
    options = {"listed_tools": ["read"], "on_question": lambda _: None}
    options |= {"features": {"language_servers": True}, "language_servers": {"zig": "zls"}}
    play(cli.root, "Go.", model=model, **options)
    names = re.findall(r"(?m)^(\w+): ", model.requests[-1].messages[-1].text)
    schemas = {spec.name: spec.parameters for spec in model.requests[0].tools}
    # Through `more`, since a tool whose program is not installed is never listed.
    asking = ScriptedModel(pith.testing.together(*(call("more", tool=name) for name in names)), "done")
    play(cli.root, "Go.", model=asking, **options)
    for name, result in zip(names, asking.requests[-1].messages[-len(names) :], strict=True):
        schemas[name] = json.JSONDecoder().raw_decode(result.text.partition("with:\n")[2])[0]
    for name, schema in schemas.items():
        yield " ".join([f"tools {name}{NEEDS}", *schema.get("required", ())])
        for key, shape in schema["properties"].items():
            yield f"tools {name} {key}: {shape.get('type', 'any')}"
            yield from (f"tools {name} {key} = {choice}" for choice in shape.get("enum", ()))


def output(cli):
    """`--output json`, `--output stream-json`, and what hooks are given, from one busy session."""
    log = cli.root.parent / "hooks.jsonl"
    seams = [line.split()[-1] for line in settings(cli) if line.startswith("settings hooks.event = ")]
    command = json.dumps(f"(cat; echo) >> {shlex.quote(str(log))}")
    hooks = ", ".join(f'{{event = "{seam}", command = {command}}}' for seam in seams)
    options = ["--yes", "--profile", "small", "--set", f"hooks=[{hooks}]"]
    options += ["--set", "prices.scripted={input = 1, output = 1}"]
    steps = [
        Raw([chunk({"content": "A stream that is cut off "})], drop=True),
        msgspec.structs.replace(call("bash", command="echo one | tee one.txt"), text="First.", reasoning="Easy."),
        call("remember", text="One is first."),
        call("agent", task="Look.", kind="explorer"),
    ]
    for line in cli.run(*steps, flags=[*options, "--output", "stream-json"]).stdout.splitlines():
        event = json.loads(line)
        yield from _keys(f"output stream-json {event['type']}", event)
        if event["type"] == "stream":
            yield f"output stream-json stream version = {event['version']}"
        if event["type"] == "state":
            yield f"output stream-json state key = {event['key']}"
    done = cli.run(task="/compact", flags=[*options, "--continue", "--output", "json"])
    yield from _keys("output json", json.loads(done.stdout))
    for given in map(json.loads, filter(None, log.read_text().splitlines())):
        yield from _keys(f"output hook {given['event']}", given)
        yield f"output hook version = {given['version']}"


PARTS = {part.__name__: part for part in (library, flags, settings, features, tools, output)}


def _thing(name, thing):
    yield f"library {name}"
    if isinstance(thing, type) and issubclass(thing, msgspec.Struct):
        hints = get_type_hints(thing)
        fields = [field for field in msgspec.structs.fields(thing) if f"{name}.{field.name}" not in NOT_PUBLIC]
        for field in fields:
            yield f"library {name}.{field.name}"
            choices = [choice for choice in get_args(hints[field.name]) if isinstance(choice, str)]
            yield from (f"library {name}.{field.name} = {choice}" for choice in choices)
        yield from (f"library {name}({field.name}) at 1" for field in fields[:1])  # the rest go by keyword
        yield " ".join([f"library {name}(){NEEDS}", *(field.name for field in fields if field.required)])
    elif inspect.isroutine(thing) or thing in (ScriptedModel, pith.ModelError):
        parameters = inspect.signature(thing).parameters.values()
        for place, one in enumerate(parameters, 1):
            if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
                yield f"library {name}({'*' if one.kind == one.VAR_POSITIONAL else '**'})"
            else:
                yield f"library {name}({one.name})" + f" at {place}" * (one.kind != one.KEYWORD_ONLY)
        named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
        yield " ".join([f"library {name}(){NEEDS}", *(one.name for one in named if one.default is one.empty)])
        if inspect.iscoroutinefunction(thing):
            yield f"library {name}() is awaited"


def _parser(*words):
    """The parser that `pith WORDS --help` prints. Its text differs between Python's versions."""
    with (
        mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as printed,
        mock.patch.object(sys, "argv", ["pith", *words, "--help"]),
        suppress(SystemExit),
    ):
        runpy.run_module("pith", run_name="__main__")
    return printed.call_args.args[0]


def _flags_of(command, parser):
    yield f"flags {command}"
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for verb, inner in action.choices.items():
                yield from _flags_of(f"{command} {verb}", inner)
        elif action.help != argparse.SUPPRESS and action.dest != "help":
            for flag in action.option_strings or [""]:
                start = f"flags {command} {flag}".rstrip()
                yield from [start] * (action.nargs in (0, "?") and bool(flag))
                yield from [f"{start} VALUE"] * (action.nargs != 0)
                yield from (f"{start} {choice}" for choice in action.choices or ())


def _settings_in(shape, path):
    if isinstance(shape, msgspec.inspect.StructType):
        for field in shape.fields:
            yield f"settings {(inner := f'{path}.{field.name}'.lstrip('.'))}"
            yield from _settings_in(field.type, inner)
    elif isinstance(shape, msgspec.inspect.LiteralType):
        yield from (f"settings {path} = {value}" for value in shape.values)
    else:
        inside = [getattr(shape, key) for key in ("item_type", "value_type") if hasattr(shape, key)]
        for inner in (*inside, *getattr(shape, "types", ())):
            yield from _settings_in(inner, path)


def _keys(label, value):
    for key, inner in _walk(value):
        if key == "value":  # a state's may be anything
            yield f"{label} {key}"
        elif inner is not None and key != "reply.native":
            yield f"{label} {key}: {_JSON_TYPES[type(inner)]}"


def _walk(value, path=""):
    """Each key in a JSON value as a dotted path, with what is there."""
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, path)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield path + key, inner
            if key not in ("arguments", "value", "event", "native"):
                yield from _walk(inner, f"{path}{key}.")
