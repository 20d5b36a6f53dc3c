"""A small fit that needs no search, traced and compiled from the engine's own functions.

It is to `fit_one` what a plan is to a job. It gives the same bits, and declines whatever is
unusual, so that messages and edge cases exist once.
"""

from collections.abc import Hashable, Mapping
from contextvars import copy_context
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from variate.algorithms.fitting.breaks import breaks_of
from variate.algorithms.fitting.closed_form import closed_form, information_at, standard_errors
from variate.algorithms.fitting.data import Data
from variate.algorithms.fitting.fit import fit_one
from variate.algorithms.fitting.request import Options, template_of
from variate.algorithms.fitting.result import Fit, Fitted, Maker
from variate.algorithms.fitting.template import Template
from variate.core.dataset import THINNED_SIZE
from variate.core.estimate import Estimate
from variate.core.formulas import Formulas
from variate.core.traced_dataset import TracedDataset
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.background import in_background
from variate.numerics.jit.summaries import summary_ufunc, traced_columns
from variate.numerics.jit.trace import Symbol, Trace, Untraceable
from variate.numerics.jit.tracing import MAX_STEPS, traced_program
from variate.runtime.plan import SCALAR_TYPES, Plans
from variate.runtime.tensors import Doubles

USES_BEFORE_COMPILING = 100
_DOUBLE = np.dtype(np.float64)
# Running in a copy of this context is far quicker than entering `np.errstate`.
with np.errstate(all="ignore"):
    _QUIET = copy_context()


class _Compiled(NamedTuple):
    template: Template
    # Gives every input and then the standard errors, or NaN first to decline.
    loop: Any
    is_sorted: bool


_compiled = Plans()
_uses: BoundedCache[Hashable, int] = BoundedCache()


def compiled_fit(
    family: type[Formulas], make: Maker[Fitted], value: Any, fixed: Mapping[str, Any] | None
) -> Fit[Fitted] | None:
    """The fit to exact rows of weight 1, if the family is fitted often and these rows are usual."""
    key = (family, *fixed) if fixed else family
    if not (compiled := _compiled.get(key)):
        return None
    if type(value) is np.ndarray and value.dtype is _DOUBLE and value.ndim == 1:
        rows = value.copy() if 0 < len(value) <= THINNED_SIZE else None
    else:
        rows = _converted(value)
    numbers = tuple(fixed.values()) if fixed else ()
    if rows is None or (fixed and not SCALAR_TYPES.issuperset(map(type, numbers))):
        return None
    template, loop, is_sorted = compiled
    try:
        if is_sorted:
            found = _QUIET.copy().run(loop, rows, np.sort(rows), *numbers)
        else:
            found = _QUIET.copy().run(loop, rows, *numbers)
    except (OverflowError, TypeError):
        # An integer beyond the doubles.
        return None
    if (first := found.item(0)) != first:
        return None
    refit = partial(_refit, template, make, rows, dict(fixed) if fixed else {})
    return Fit.from_loop(template, make, found, refit)


def count_use(family: type[Formulas], fixed: Mapping[str, Any] | None) -> None:
    """Notes a fit that `compiled_fit` might have made. Enough of them have it compiled."""
    key = (family, *fixed) if fixed else family
    if key not in _compiled and issubclass(family, Univariate):
        _uses[key] = uses = _uses.get(key, 0) + 1
        if uses >= USES_BEFORE_COMPILING and not any(x is None for x in (fixed or {}).values()):
            in_background(key, partial(_compile, key, family, tuple(fixed or ())))


def _refit(template: Template, make: Maker[Any], rows: Doubles, fixed: dict[str, Any]) -> Fit[Any]:
    return fit_one(template, Data(template, {"value": rows} | fixed, copy=False), Options(), make)


def _converted(value: Any) -> Doubles | None:
    """A copy of a short array of real numbers, or of a short list of plain ones."""
    if type(value) is np.ndarray:
        is_plain = value.ndim == 1 and value.dtype.kind in "biuf" and 0 < len(value) <= THINNED_SIZE
    else:
        is_short = type(value) in (list, tuple) and 0 < len(value) <= THINNED_SIZE
        is_plain = is_short and SCALAR_TYPES.issuperset(map(type, value))
    try:
        return np.array(value, _DOUBLE) if is_plain else None
    except OverflowError:
        return None


def _compile(key: Hashable, family: type[Univariate], fixed: tuple[str, ...]) -> None:
    template, compiled = template_of(family, fixed, ()), None
    # Sorting takes as long as the rest, so it is only done for an estimate that asks for it.
    for is_sorted in (False, True):
        record = partial(_record, template, fixed, is_sorted)
        if program := traced_program(record, Trace(MAX_STEPS, has_scalars=False)):
            loop = summary_ufunc(program)
            compiled = loop and _Compiled(template, loop, is_sorted)
            break
    _compiled[key] = compiled


def _record(
    template: Template, names: tuple[str, ...], is_sorted: bool, trace: Trace
) -> list[Symbol]:
    columns = traced_columns(trace, 1 + is_sorted)
    data = TracedDataset(columns[0], columns[1] if is_sorted else None)
    fixed = {name: trace.input() for name in names}
    estimate = template.formulas.estimate(data, fixed)
    if not (estimate and _may_be_final(template, estimate)):
        raise Untraceable
    values, _, is_usual, _ = closed_form(template, estimate, data, fixed, np.True_)
    is_usual = is_usual & _passes_screening(template, data, fixed)
    is_held: list[Mask] = [np.False_] * len(template.free)
    for each in breaks_of(template):
        if each.side:
            edge = data.greatest if each.side > 0 else data.least
            is_held[each.axis] = values[template.free[each.axis]] == edge
        elif not each.is_kink:
            raise Untraceable
    information = information_at(template, estimate, values, has_kink=False)
    errors = standard_errors(template, information, values, is_held, data.total)
    for axis, path in enumerate(template.free):
        x, (low, high) = values[path], template.ends[:, axis]
        is_usual = is_usual & (is_held[axis] | (errors[axis] > 0)) & (x != low) & (x != high)
    first, *others = (values[path] for path in template.inputs)
    first = np.where(is_usual & ~trace.deferred, first, np.nan)
    return list(map(trace.symbol, [first, *others, *errors]))


def _may_be_final(template: Template, estimate: Estimate) -> bool:
    """Whether the estimate can be the fit, with no search and no choice of a parameter's form."""
    alternatives = template.formulas.declaration.alternatives
    if template.is_whole or any(second in estimate.parameters for _, second in alternatives):
        return False
    is_start = estimate.is_exact is False and (estimate.others or not estimate.equations)
    return bool(template.free) and estimate.parameters.keys() >= set(template.free) and not is_start


def _passes_screening(template: Template, data: TracedDataset, fixed: dict[str, Array]) -> Mask:
    formulas = template.formulas
    passes = (data.least > -inf) & (data.greatest < inf)
    for rule in formulas.input_rules():
        if fixed.keys() >= set(rule.names):
            passes = passes & rule.holds(*map(fixed.get, rule.names))
    for end, sign, x in zip(formulas.bounds, (1, -1), data.ends, strict=False):
        if not isinstance(end, str):
            is_within = np.greater_equal if formulas.discrete else np.greater
            passes = passes & is_within(sign * x, sign * end)
        elif end in fixed:
            passes = passes & (sign * x >= sign * fixed[end])
    if formulas.discrete:
        passes = passes & (data.mean(lambda x: np.where(x == np.floor(x), 0.0, 1.0)) == 0)
    return passes
