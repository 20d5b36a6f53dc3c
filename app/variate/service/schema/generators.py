"""Rewrites an OpenAPI schema's types into forms that client generators understand.

Every rule applies to all types alike, so a new field needs no care.
"""

import re
from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

PREFIX = "#/components/schemas/"

# Without a format, Go gets 32-bit types: 1e-89 reads as 0, and a seed overflows.
_FORMATS = {"number": "double", "integer": "int64"}
_NULL = {"type": "null"}


def shape_for_generators(types: dict[str, Schema]) -> None:
    """Rewrite the named types in place, and add those that their unions need."""
    for named in types.values():
        for node in _nodes(named):
            _annotate(node)
    unions = _Unions(types)
    for name in list(types):
        unions.name_within(types[name], name)


def _children(node: Schema) -> Iterator[tuple[str, Schema]]:
    """The types of a node's properties, items and values, each with a word to name it by."""
    for name, child in node.get("properties", {}).items():
        yield name.title().replace("_", ""), child
    for key, word in (("items", "Item"), ("additionalProperties", "Value")):
        if isinstance(node.get(key), dict):
            yield word, node[key]


def _nodes(node: Schema) -> Iterator[Schema]:
    yield node
    for child in [*(child for _, child in _children(node)), *node.get("anyOf", ())]:
        yield from _nodes(child)


def _annotate(node: Schema) -> None:
    if node.get("type") in _FORMATS:
        node.setdefault("format", _FORMATS[node["type"]])
    if "discriminator" in node and "oneOf" in node:
        # The tags differ, so the two mean the same. By default Go and Java read the tag only under
        # anyOf. Under oneOf they try every member, and a normal looks just like a Laplace.
        node["anyOf"] = node.pop("oneOf")
    if "const" in node:
        # So that `Pareto(scale=1, alpha=2)` need not be told its family.
        node["default"] = node["const"]
    if any(str(value).startswith("-") for value in node.get("enum", ())):
        # Generators drop the sign, and would give "Infinity" and "-Infinity" the same name.
        node["x-enum-varnames"] = [re.sub("^-", "Negative", str(x)) for x in node["enum"]]
    if "properties" in node:
        # Replies may gain fields, and Go and Java refuse unknown ones unless told otherwise.
        node.setdefault("additionalProperties", True)
        for name, field in node["properties"].items():
            # Generators name a type after its title, and the fields' titles are not unique.
            field.pop("title", None)
            if node["additionalProperties"] is False and name not in node.get("required", ()):
                _allow_null_for_container(field)


def _allow_null_for_container(field: Schema) -> None:
    """In a request, null is a field's default. Unless told so, Java sends an unset list as []."""
    if field.get("type") in ("array", "object"):
        container = {key: field.pop(key) for key in list(field) if key != "description"}
        field["anyOf"] = [container, dict(_NULL)]


class _Unions:
    """Makes each union one flat, named list of simple or named members.

    A generator makes a class of every union, so nested ones would wrap each number several times
    over, and Java's needs a class for an array that is a member.
    """

    def __init__(self, types: dict[str, Schema]) -> None:
        self._types = types
        self._done: set[str] = set()

    def name_within(self, node: Schema, name: str) -> None:
        if name in self._done:
            return
        self._done.add(name)
        if "anyOf" in node:
            node["anyOf"] = self._flat(node["anyOf"], name)
        for word, child in _children(node):
            self._name(child, name + word)

    def _name(self, node: Schema, place: str) -> None:
        """Replace an unnamed union by a reference. One type that may be null is left as it is."""
        members = [member for member in node.get("anyOf", ()) if member != _NULL]
        if len(members) < 2 or "discriminator" in node:
            for inner in members or [node]:
                for word, child in _children(inner):
                    self._name(child, place + word)
            return
        words = [_word_for(member) for member in node["anyOf"]]
        name = "Or".join(words) if all(words) else place
        node |= self._add(name, {"anyOf": node.pop("anyOf")})

    def _flat(self, members: list[Schema], name: str) -> list[Schema]:
        flat = []
        for member in members:
            target = member.get("$ref", "").removeprefix(PREFIX)
            if _is_untagged_union(self._types.get(target, {})):
                self.name_within(self._types[target], target)
                flat += self._types[target]["anyOf"]
            elif member.get("type") == "array":
                flat.append(self._add(f"{name}List", member))
            else:
                flat.append(member)
        return [member for number, member in enumerate(flat) if member not in flat[:number]]

    def _add(self, name: str, node: Schema) -> Schema:
        self.name_within(self._types.setdefault(name, node), name)
        return {"$ref": PREFIX + name}


def _is_untagged_union(node: Schema) -> bool:
    return "anyOf" in node and "discriminator" not in node


def _word_for(member: Schema) -> str:
    """A name that identifies a member, or "" if it has constraints of its own."""
    if "$ref" in member:
        return str(member["$ref"].removeprefix(PREFIX))
    return str(member.get("type", "any").title()) if member.keys() <= {"type", "format"} else ""
