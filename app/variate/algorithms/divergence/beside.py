"""Log densities at an anchor plus an offset, where the sum itself would round the offset away.

A density may have much of its mass within one ulp of an end at 1, or lie far from 0 for its width.
"""

from functools import singledispatch
from math import inf

from variate.distribution import Distribution
from variate.families.bases.generalized import Generalized
from variate.families.bases.standardised import LocationScale
from variate.families.continuous.asymmetric_laplace import AsymmetricLaplace
from variate.families.continuous.beta import Beta
from variate.families.continuous.continuous_bernoulli import ContinuousBernoulli
from variate.families.continuous.kumaraswamy import Kumaraswamy
from variate.families.continuous.laplace import Laplace
from variate.families.continuous.relaxed_bernoulli import RelaxedBernoulli
from variate.families.continuous.student_t import StudentT
from variate.families.continuous.uniform import Uniform
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import log, log1mexp, log1p


@singledispatch
def log_prob_beside(formulas: Distribution, anchor: Array, offset: Array) -> Array:
    return _at_sum(formulas, anchor, offset)


def _at_sum(formulas: Distribution, anchor: Array, offset: Array) -> Array:
    return formulas._at_point("log_prob", anchor + offset)


@log_prob_beside.register(LocationScale | Laplace | AsymmetricLaplace | StudentT)
def _shifted(formulas: Distribution, anchor: Array, offset: Array) -> Array:
    block = formulas._block
    return formulas._bind({**block, "loc": block["loc"] - anchor})._at_point("log_prob", offset)


@log_prob_beside.register
def _uniform(formulas: Uniform, anchor: Array, offset: Array) -> Array:
    inside = (offset >= primal(formulas.low - anchor)) & (offset <= primal(formulas.high - anchor))
    return where(inside, formulas._log_prob(offset), -inf)


@log_prob_beside.register
def _generalized(formulas: Generalized, anchor: Array, offset: Array) -> Array:
    def from_end(at: Generalized, anchor: Array, offset: Array) -> Array:
        local_scale = at.concentration * ((anchor - at._end()) + offset)
        h = log(local_scale / at.scale) / at.concentration
        return where(local_scale > 0, at.law.log_prob(h) - log(local_scale), -inf)

    xi, scale = primal(formulas.concentration), primal(formulas.scale)
    near = (anchor == primal(formulas._end())) & (abs(xi * primal(offset)) < 0.5 * scale)
    return branch(near, from_end, _shifted, formulas, anchor, offset)


@log_prob_beside.register(Beta | ContinuousBernoulli | Kumaraswamy | RelaxedBernoulli)
def _on_unit_interval(formulas: Distribution, anchor: Array, offset: Array) -> Array:
    def from_one(at: Distribution, anchor: Array, offset: Array) -> Array:
        return _log_prob_below_one(at, (1 - anchor) - offset)

    return branch(anchor + offset > 0.5, from_one, _at_sum, formulas, anchor, offset)


def _log_prob_below_one(formulas: Distribution, gap: Array) -> Array:
    if isinstance(formulas, Kumaraswamy):
        a, b, log_x = formulas.concentration1, formulas.concentration0, log1p(-gap)
        return where(gap > 0, log(a * b) + (a - 1) * log_x + (b - 1) * log1mexp(a * log_x), -inf)
    if isinstance(formulas, ContinuousBernoulli | RelaxedBernoulli):
        others = {name: x for name, x in formulas._block.items() if name != "probs"}
        mirrored = others | {"logits": -formulas._log_odds}
    else:
        mirrored = dict(
            zip(
                formulas.parameters,
                map(formulas._block.get, reversed(formulas.parameters)),
                strict=True,
            )
        )
    return formulas._bind(mirrored)._at_point("log_prob", gap)
