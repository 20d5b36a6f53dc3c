"""A short cut for a small JSON request with the same fields as earlier ones.

Its structure has been checked before, and its numbers can go straight into a compiled loop that
also applies their rules. Whatever is in the least unusual takes the usual way, which has all the
messages.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import orjson

from variate.numerics.arithmetic.array import Array, any_mask
from variate.numerics.arithmetic.branching import branch, patch_rare
from variate.numerics.caching import BoundedCache
from variate.registry import FAMILIES, family_name
from variate.runtime.backends import compiled, selection
from variate.runtime.job import Job
from variate.runtime.tensors import Dense
from variate.service.codecs import json_reply
from variate.service.codecs.json_document import parse
from variate.service.codecs.media import JSON
from variate.service.routes.calls import Call
from variate.service.schema.endpoints import Endpoint
from variate.service.settings import Limits

_LONGEST_BODY = 8192
# So few that no broadcast of them can be large.
_MOST_LISTS = 6
# The fields that hold names, and so are part of a request's structure.
_NAMING = ("outputs", "wrt")
_WITH_ARRAYS = orjson.OPT_SERIALIZE_NUMPY


class _Plan(NamedTuple):
    job: Job
    identity: Hashable

    def kernel(self, values: dict[str, Array]) -> list[Array]:
        broken = any_mask(~rule.holds(*map(values.get, rule.names)) for rule in self.job.unchecked)
        # An iteration must not run on inputs that break a rule.
        results = branch(broken, self.job.blanks, self.job.kernel, values)
        mended: list[Array] = patch_rare(results, broken, self.job.blanks, values)
        return mended


class CompiledRequestCache:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._longest_body = min(_LONGEST_BODY, 2 * limits.max_json_values)
        self._plans: BoundedCache[Hashable, _Plan | None] = BoundedCache()

    def answer(self, endpoint: Endpoint, body: Any) -> tuple[bytes, int] | None:
        """The reply and its count of elements, or None for the usual way."""
        # NumPy would take true and false for numbers.
        if len(body) > self._longest_body or b"true" in body or b"false" in body:
            return None
        try:
            return self._answer(endpoint, body) if body.count(b"[") <= _MOST_LISTS else None
        except (ValueError, TypeError, LookupError, ArithmeticError):
            return None

    def _answer(self, endpoint: Endpoint, body: bytes) -> tuple[bytes, int] | None:
        document = parse(body)
        parameters = document["distribution"]
        naming = [repr(document[name]) for name in _NAMING if name in document]
        key = endpoint.path, parameters["family"], *parameters, None, *document, *naming
        if key not in self._plans:
            self._plans[key] = self._plan(endpoint, document)
        if (plan := self._plans.get(key)) is None:
            return None
        job, sent = plan.job, document | parameters
        tensors = {name: sent[name] for name in job.inputs}
        if (fused := compiled.general_loop(plan.identity, plan.kernel, tensors)) is None:
            return None

        with np.errstate(all="ignore", over="raise", under="raise"):
            *results, unfinished = fused.loop(*tensors.values(), *fused.scalars)
        size, shape = unfinished.size, unfinished.shape
        fits = 0 < size * len(results) <= self._limits.max_json_result
        if b"\1" in unfinished.tobytes() or not fits or len(shape) > self._limits.max_rank:
            return None
        outputs = dict(zip(job.outputs, results, strict=True))
        reply = orjson.dumps({"shape": shape, **endpoint.layout(outputs)}, option=_WITH_ARRAYS)
        if b"null" in reply:
            spelt = {name: Dense(np.asarray(result)) for name, result in outputs.items()}
            reply = json_reply.encode_whole({"shape": shape, **endpoint.layout(spelt)})
        return reply, size

    def _plan(self, endpoint: Endpoint, document: dict[str, Any]) -> _Plan | None:
        """The plan, if the request's tensors are all that differs from one like it to the next."""
        parameters = document["distribution"]
        tensors = {*document, *parameters} - {"distribution", "family", *_NAMING}
        if endpoint.operation.is_reduction or family_name(parameters["family"]) not in FAMILIES:
            return None
        # Without validation the job keeps its rules.
        lenient = orjson.dumps(document | {"validate_args": False})
        job = Call(endpoint, lenient, b"", (JSON, JSON), self._limits).prepare()
        if not (isinstance(job, Job) and job.is_scalar) or selection.in_use() == "cupy":
            return None
        if job.inputs.keys() != tensors:
            return None
        return _Plan(job, (job.identity, "with its rules"))
