"""`--output-schema FILE`: a JSON Schema that stands in for the type of a typed answer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError, exceptions, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from pith import Json, SettingsError
from pith.host.files import structured
from pith.host.files.text import NotText, read_text
from pith.host.words import one_line


class OutputSchema:
    """It has the two methods by which a pydantic model gives its schema and checks an answer."""

    def __init__(self, path: Path) -> None:
        try:
            self._schema = structured.from_json(read_text(path))
            if not isinstance(self._schema, dict) or not isinstance(self._schema.get("$schema", ""), str):
                raise NotText('is not a JSON Schema, which is an object such as {"type": "string"}')
            kind = validators.validator_for(self._schema, Draft202012Validator)
            kind.check_schema(self._schema)
            resource = Resource.from_contents(self._schema, DRAFT202012)
            for resolver, reference in _references(resource, Registry().resolver_with_root(resource)):
                resolver.lookup(reference)
        except OSError as error:
            fault = f"cannot be read: {error.strerror}"
        except NotText as error:
            fault = str(error)
        except ValueError as error:
            fault = f"is not valid JSON: {error}"
        except SchemaError as error:
            fault = f"is not a valid JSON Schema, at {error.json_path}: {error.message}"
        except Unresolvable as error:
            fault = f"has a $ref to {error.ref}, which is not in that file. Put the definition under $defs"
        else:
            self._validator = kind(self._schema, registry=Registry())  # the default one would download a $ref
            return
        raise SettingsError(f"--output-schema: {path} {fault}.")

    def model_json_schema(self) -> Json:
        return dict(self._schema)

    def model_validate_json(self, text: str) -> Any:
        value = msgspec.json.decode(text)
        if error := exceptions.best_match(self._validator.iter_errors(value)):
            raise ValueError(f"at {error.json_path}: {one_line(error.message, 300)}")
        return value


def _references(resource: Resource[Any], resolver: Any) -> Iterator[tuple[Any, str]]:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        yield resolver, resource.contents["$ref"]
    for inner in resource.subresources():
        yield from _references(inner, resolver.in_subresource(inner))
