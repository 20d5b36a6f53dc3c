"""Finds the plan for a small JSON request that has the structure of an earlier one.

That structure has been validated, so the request's numbers go straight to the runtime's `Plan`.
Anything unusual takes the full path, which has all the messages.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from variate.algorithms.sample import checked_draws
from variate.runtime.job import Job
from variate.runtime.plan import Draws, Operands, Plan, Plans, SumPlan
from variate.runtime.tensors import Dense, Doubles, Flags
from variate.serialization import SPELLINGS
from variate.service.codecs import json_reply
from variate.service.codecs.json_document import Body, parse
from variate.service.codecs.media import JSON
from variate.service.routes.calls import check_result_size
from variate.service.schema.endpoints import Endpoint
from variate.service.schema.reductions import ReductionJob
from variate.service.settings import Limits

_LONGEST_BODY = 8192
# The arguments of `checked_draws`.
_DRAW_FIELDS = ("sample_shape", "seed", "offset")


class _Entry(NamedTuple):
    plan: Plan
    # For each of the plan's operands, its position among the request's tensors.
    order: list[int]


class _SmallRequest(NamedTuple):
    """A request, taken apart. `structure` has all of it but the tensors and the choice of draws."""

    structure: Hashable
    tensors: list[Any]
    # Where the nulls were, for each tensor that had any.
    nulls: list[Flags]
    draws: Draws | None


class RequestCache:
    """`most_ns` is the longest that a request may keep the event loop."""

    def __init__(self, limits: Limits, most_ns: int) -> None:
        self._limits, self._most_ns = limits, most_ns
        self._longest_body = min(_LONGEST_BODY, 2 * limits.max_json_values)
        self._entries = Plans()

    def answer(self, endpoint: Endpoint, body: Body) -> tuple[bytes, int] | None:
        """The reply and its count of elements, or None for the full path."""
        request = _taken_apart(endpoint, body)
        if request is None or (entry := self._entries.get(request.structure)) is None:
            return None
        plan, operands = entry.plan, tuple(map(request.tensors.__getitem__, entry.order))
        if type(plan) is SumPlan:
            return None if request.nulls else self._likelihood(endpoint, plan, operands)
        header = {}
        if request.draws:
            results = plan.draw(operands, request.draws, self._most_ns)
            header["seed"] = request.draws[1]
        else:
            results = plan.run(operands, self._most_ns)
        if results is None:
            return None
        shape = results[0].shape
        if len(shape) > self._limits.max_rank:
            # Only the full path can tell whether a tensor or the result is to blame.
            return None
        check_result_size(self._limits, JSON, shape, len(results))
        if json_reply.item_count(shape) * len(results) > json_reply.PIECE_SIZE:
            return None
        tensors = _with_nulls(results, request.nulls) if request.nulls else map(Dense, results)
        outputs = endpoint.layout(dict(zip(plan.outputs, tensors, strict=True)))
        return json_reply.encode_whole({"shape": shape, **header, **outputs}), results[0].size

    def _likelihood(
        self, endpoint: Endpoint, plan: SumPlan, operands: Operands
    ) -> tuple[bytes, int] | None:
        shape, limits = plan.shape(operands), self._limits
        if not shape or (sums := plan.run(operands, self._most_ns)) is None:
            return None
        size = math.prod(shape)
        most = min(limits.max_likelihood_terms, limits.max_json_result, json_reply.PIECE_SIZE)
        if len(shape) > limits.max_rank or size * len(sums) > most:
            return None
        n = Dense(np.array(float(shape[-1])))
        if "weights" in plan.names:
            weights = operands[plan.names.index("weights")]
            # Only one row of weights is summed here. The full path broadcasts any others.
            if getattr(weights, "shape", ()) != shape[-1:]:
                return None
            n = Dense(np.add.reduce(weights, dtype=float))
        outputs = endpoint.layout(dict(zip(plan.outputs, map(Dense, sums), strict=True)))
        document = {"shape": shape[:-1], **outputs, "n": n, "n_missing": 0}
        return json_reply.encode_whole(document), size

    def learn(self, endpoint: Endpoint, body: Body, job: Job | ReductionJob) -> None:
        """Keep the plan of a request that was valid, once its loop has been compiled."""
        paths: list[str] = []
        plan = Plan.of(job) if isinstance(job, Job) else job.plan and job.plan()
        if not plan or not (request := _taken_apart(endpoint, body, paths)):
            return
        names = [path.removeprefix("distribution.") for path in paths]
        if sorted(names) == sorted(plan.names):
            self._entries[request.structure] = _Entry(plan, list(map(names.index, plan.names)))

    def may_answer(self, body: Body) -> bool:
        return len(body) <= self._longest_body


def _taken_apart(
    endpoint: Endpoint, body: Body, paths: list[str] | None = None
) -> _SmallRequest | None:
    """None if it cannot be a valid request. The path of each tensor is added to `paths`."""
    words: list[Hashable] = [endpoint.path]
    tensors: list[Any] = []
    text, draws = bytes(body), None
    try:
        document = parse(text)
        if "seed" in endpoint.options:
            given = {k: x for k in _DRAW_FIELDS if (x := document.pop(k, None)) is not None}
            if type(given.get("sample_shape")) in (str, dict):
                return None
            draws = checked_draws(**given)
        _split(document, words, tensors, paths, "")
        hash(structure := tuple(words))
        nulls = _replace_nulls(tensors) if b"null" in text else []
    except (ValueError, TypeError, AttributeError):
        return None
    # NumPy and `checked_draws` would take true and false for numbers.
    flags = text.count(b"true") + text.count(b"false")
    if flags and flags != sum(type(word) is bool for word in words):
        return None
    return _SmallRequest(structure, tensors, nulls, draws)


def _replace_nulls(tensors: list[Any]) -> list[Flags]:
    """Put one of its tensor's own numbers in place of each null, and tell where those were."""
    nulls = []
    for position, tensor in enumerate(tensors):
        if type(tensor) is np.ndarray and tensor.dtype == object:
            nulls.append(is_null := np.equal(tensor, None))  # type: ignore[call-overload]
            tensor[is_null] = tensor.flat[is_null.argmin()]
            tensors[position] = np.array(tensor.tolist())
    return nulls


def _with_nulls(results: list[Doubles], nulls: list[Flags]) -> Iterable[Dense]:
    missing = np.zeros(results[0].shape, bool)
    for is_null in nulls:
        missing |= is_null
    return (Dense(np.where(missing, np.nan, result), missing) for result in results)


def _split(
    node: dict[str, Any],
    words: list[Hashable],
    tensors: list[Any],
    paths: list[str] | None,
    at: str,
) -> None:
    for name, child in node.items():
        kind = type(child)
        if kind is float or kind is int:
            tensors.append(child)
        elif kind is dict:
            words += name, dict
            _split(child, words, tensors, paths, f"{at}{name}.")
            continue
        elif kind is str and child in SPELLINGS:
            tensors.append(SPELLINGS[child])
        elif kind is not list or not child or type(child[0]) is str:
            words += name, tuple(child) if kind is list else child
            continue
        elif type(child[0]) is dict:
            words += name, list, len(child)
            for number, item in enumerate(child):
                _split(item, words, tensors, paths, f"{at}{name}.{number}.")
            continue
        else:
            tensors.append(np.array(child))
        words += name, float
        if paths is not None:
            paths.append(at + name)
    words.append(...)
