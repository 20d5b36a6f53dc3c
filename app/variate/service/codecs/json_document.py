"""Reads the structure of a JSON request, and leaves its large tensors as text."""

import codecs
import re
from collections.abc import Collection, Iterator
from mmap import mmap
from typing import Any, NamedTuple

import jiter
import numpy as np

from variate.runtime.errors import InvalidInput, Unreadable
from variate.service.settings import Limits

Body = bytes | mmap

# A shorter list is quicker to parse along with the rest of the request.
_LARGE_LIST_BYTES = 4096
_MAX_STRUCTURE_BYTES = 4 * 2**20
_NAMES = "The count of names in the body (send data as lists of numbers, one for each field)"
_COUNTING_BYTES = 2**20
_STRING = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)(?:\s*+:\s*+(\[))?')
# The key of an object that replaces a large tensor. No field has this name.
_PLACEHOLDER = "\0"


class TensorText(NamedTuple):
    """An unparsed nested list: `body[start:stop]`, with its outer brackets."""

    body: Body
    start: int
    stop: int


def read_document(body: Body, limits: Limits, plain_lists: Collection[str] = ()) -> Any:
    """The JSON value in `body`. A large list is a `TensorText`, unless in `plain_lists`."""
    start = len(codecs.BOM_UTF8) if body[:3] == codecs.BOM_UTF8 else 0
    if len(body) > 2 * limits.max_json_values:
        limits.check("max_json_values", count_values(body), "The count of values in the body")
    if len(body) < 2 * _LARGE_LIST_BYTES:
        return parse(body[start:])

    tensors = list(_large_lists(body, limits, plain_lists))
    if len(body) - sum(text.stop - text.start for text in tensors) > _MAX_STRUCTURE_BYTES:
        raise _too_much_structure()
    parts = []
    for number, text in enumerate(tensors):
        parts += [body[start : text.start], b'{"\\u0000":%d}' % number]
        start = text.stop
    return _restored(parse(b"".join([*parts, body[start:]])), dict(enumerate(tensors)))


def parse(text: bytes) -> Any:
    try:
        return jiter.from_json(text, allow_inf_nan=True, catch_duplicate_keys=True)
    except ValueError as error:
        reason = str(error)[-120:]
        if not text.strip():
            reason = "it is empty"
        elif not text.lstrip().startswith((b"{", b"[")):
            reason += "; nothing, not even a comment, may come before its opening {"
        raise Unreadable(f"The request is not valid JSON in UTF-8: {reason}") from None


def count_values(body: Body) -> int:
    text = np.frombuffer(body, np.uint8)
    pieces = (text[at : at + _COUNTING_BYTES] for at in range(0, len(text), _COUNTING_BYTES))
    return 1 + sum(int(np.count_nonzero(piece == ord(","))) for piece in pieces)


def _large_lists(body: Body, limits: Limits, plain_lists: Collection[str]) -> Iterator[TensorText]:
    """The large lists with no object inside, found without reading their numbers."""
    position = tensor_bytes = strings = 0
    while found := _STRING.search(body, position):
        position = found.end()
        limits.check("max_json_names", strings := strings + 1, _NAMES)
        if position - tensor_bytes > _MAX_STRUCTURE_BYTES:
            raise _too_much_structure()
        if not found[2] or found[1][1:-1].decode(errors="replace") in plain_lists:
            continue
        start, end = found.start(2), len(body)
        for delimiter in (b":", b"{", b"}"):
            if (at := body.find(delimiter, start, end)) >= 0:
                end = at
        # What follows the list may be the next key, and that may hold a bracket of its own.
        stop = body.rfind(b"]", start, end) + 1
        if stop - start >= _LARGE_LIST_BYTES and body[stop:end].count(b'"') % 2 == 0:
            yield TensorText(body, start, stop)
            position = stop
            tensor_bytes += stop - start


def _too_much_structure() -> InvalidInput:
    return InvalidInput(
        (),
        f"The request has over {_MAX_STRUCTURE_BYTES:,} bytes outside its tensors. "
        "Send data as lists of numbers, one list for each field",
    )


def _restored(node: Any, tensors: dict[int, TensorText]) -> Any:
    """The parsed document with each placeholder replaced by its tensor."""
    if isinstance(node, dict):
        if type(number := node.get(_PLACEHOLDER)) is int and number in tensors:
            return tensors.pop(number)
        return {key: _restored(value, tensors) for key, value in node.items()}
    if isinstance(node, list) and node and isinstance(node[0], dict):
        return [_restored(item, tensors) for item in node]
    return node
