"""Joins marginal distributions by the dependence of a normal or a Student's t vector."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import inf, nan
from typing import Any, ClassVar

import numpy as np

from variate.algorithms.lifted import Lifted
from variate.composed.composition import Composition, require_univariate
from variate.composed.copula_fit import copula_estimate
from variate.composed.copula_scores import (
    drawn_scores,
    normal_scores,
    scores_at_levels,
    student_scores,
    tail_of,
)
from variate.composed.event_base import EventComposed
from variate.core.constraints import positive
from variate.core.declaration import Declaration, Parameter
from variate.core.multivariate import COMMON_OPERATIONS, EventEstimate, Sample, Stream, Work
from variate.core.support import Support
from variate.core.univariate import Univariate
from variate.distribution import Distribution
from variate.families.bases.gamma_variables import gamma_streams
from variate.families.bases.gaussian import standard_normals
from variate.families.bases.scale_matrix import (
    FACTOR,
    definite_rules,
    elliptical_work,
    factorised,
    matrix_parameter,
    square_size,
)
from variate.families.multivariate import multivariate_student_t as student
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate import linalg
from variate.numerics.multivariate.elementwise import elementwise, exp
from variate.numerics.multivariate.matrices import FLOAT32_TOLERANCE
from variate.numerics.multivariate.positive_definite import Covariance, Factor
from variate.numerics.multivariate.reverse import concatenate, constant, replace, select
from variate.numerics.multivariate.vectors import every, expand, largest, squared_norm, total
from variate.runtime.errors import InvalidInput
from variate.runtime.parts import as_dense
from variate.runtime.rules import Rule
from variate.runtime.tensors import Doubles, Numbers, Tensor
from variate.runtime.tiles import Shape

# Nanoseconds for a tail or a quantile of a score.
_SCORE_COST = 600


class Copula(Composition):
    """A vector with these marginals, whose ranks depend on each other as a normal's or a t's do.

    With `df`, extremes tend to come together. Without it the copula is the Gaussian one.

    >>> from variate import Exponential, Pareto
    >>> losses = Copula([Pareto(1, 3), Exponential(2)], [[1, 0.5], [0.5, 1]], df=4)
    >>> print(losses.mean, losses.sample(1000, seed=1).shape)
    [1.5 0.5] (1000, 2)
    """

    declaration = Declaration(
        "copula",
        {
            "correlation": matrix_parameter(
                "that of the normal or t scores, with 1 on its diagonal",
                example=[[1.0, 0.5], [0.5, 1.0]],
            ),
            "df": Parameter(
                positive, "the t's degrees of freedom; left out for the Gaussian copula", example=4
            ),
        },
    )
    declaration.required.remove("df")
    support_text = "the product of the marginals'"
    example: ClassVar[Mapping[str, Any]] = {
        "marginals": [
            {"family": "pareto", "scale": 1, "alpha": 3},
            {"family": "normal", "loc": 0, "scale": 1},
        ],
        "correlation": [[1, 0.5], [0.5, 1]],
        "df": 4,
    }

    def __init__(
        self,
        marginals: Sequence[Distribution],
        correlation: Numbers,
        df: Numbers | None = None,
        validate_args: bool | None = None,
    ) -> None:
        own = self.declaration.tensors({"correlation": correlation, "df": df})
        if (size := square_size("correlation", own["correlation"])) != len(marginals):
            detail = f"is {size} by {size}, and there are {len(marginals)} marginals"
            raise InvalidInput(("correlation",), detail)
        for number, marginal in enumerate(marginals):
            require_univariate(marginal, "marginals", number)
            if marginal.discrete:
                raise InvalidInput(("marginals", number), "must be continuous")
        self._initialise({"marginals": tuple(marginals), **own}, validate_args)

    def __repr__(self) -> str:
        return f"Copula({self.marginals}, {self.correlation}, df={self.df})"

    @property
    def marginals(self) -> list[Distribution]:
        return list(self._arguments["marginals"])

    @property
    def correlation(self) -> Doubles:
        return self.parameter("correlation")

    @property
    def df(self) -> Doubles | None:
        return self.parameter("df") if "df" in self._arguments else None


@Copula.implemented_by
@Copula.implemented_for_events
class CopulaFormulas(EventComposed):
    """A variable's score is the normal's or the t's quantile at the variable's own level."""

    operations = (*COMMON_OPERATIONS, "mean", "variance", "stddev", "entropy", "fit")
    fixable = ("df",)
    is_fitted_from_start = True

    def __init__(self, parts: Mapping[str, Any], inputs: Mapping[str, Tensor]) -> None:
        super().__init__(parts, {**inputs, **factorised(inputs["correlation"], Covariance)})

    @property
    def marginals(self) -> list[Lifted]:
        return list(self.parts.values())

    @property
    def df(self) -> Array:
        return self.block.get("df")

    @lazy_property
    def scale(self) -> Covariance:
        return Covariance(self.block["correlation"], self.block[FACTOR])

    def event_shape(self) -> Shape:
        return (len(self.parts),)

    def own_differentiable(self) -> list[str]:
        return [name for name in self.declaration.parameters if name in self.block]

    def differentiable_in_draws(self, wrt: Sequence[str]) -> list[str]:
        return super().differentiable_in_draws(wrt) + self.own_differentiable()

    def own_rules(self) -> list[Rule]:
        def has_ones(matrices: Array) -> Mask:
            return abs(linalg.diagonal(matrices) - 1) <= FLOAT32_TOLERANCE

        ones = Rule(("correlation",), has_ones, "must have 1 on its diagonal")
        return [
            *self.declaration.rules(self.own_differentiable()),
            *definite_rules("correlation"),
            ones,
        ]

    def work(self, operation: str) -> Work:
        used = {"sample": ["icdf"], "log_prob": ["log_prob", "log_cdf", "log_sf"]}
        names = used.get("log_prob" if operation == "prob" else operation, [operation])
        works = (marginal.work(name) for marginal in self.marginals for name in names)
        own = elliptical_work(operation, size := len(self.parts)).plus(Work(_SCORE_COST * size))
        return reduce(Work.plus, works, own)

    def support(self) -> Support:
        lowers, uppers, _ = zip(*(marginal.support() for marginal in self.marginals), strict=True)
        return Support(_vector(lowers), _vector(uppers))

    def statistic(self, name: str) -> Array:
        found = _vector([marginal.statistic(name) for marginal in self.marginals])
        if name != "entropy":
            return found
        found = total(found) + self.scale.half_log_det()
        if self.df is None:
            return found
        size = len(self.parts)
        of_one, of_all = (elementwise(student.standard_entropy, self.df, d) for d in (1, size))
        return found + (of_all - size * of_one)

    def log_prob(self, x: Array) -> Array:
        densities, (log_tails, signs) = self._of_marginals("log_prob", x), self._tails(x)
        # On an end of a marginal's support the score is infinite, and there is no density.
        inside = every((constant(densities) > -inf) & (constant(log_tails) > -inf))
        log_tails = replace(log_tails, ~expand(inside), -1.0)
        found = total(densities) + self._log_dependence(log_tails, signs)
        return replace(found, ~inside, np.where(every(~np.isnan(constant(x))), -inf, nan))

    def _of_marginals(self, operation: str, x: Array) -> Array:
        return _vector(
            [part.at_point(operation, x[..., k]) for k, part in enumerate(self.marginals)]
        )

    def _tails(self, x: Array) -> tuple[Array, Array]:
        """The logarithm of each variable's smaller tail, and the sign of its score."""
        lower, upper = self._of_marginals("log_cdf", x), self._of_marginals("log_sf", x)
        is_lower = constant(lower) < constant(upper)
        return select(is_lower, lower, upper), np.where(is_lower, -1.0, 1.0)

    @classmethod
    def fit_cost(cls, size: int) -> int:
        """A search at each of some twenty df, and standard errors that take d⁴ products."""
        return 200_000_000 + size**4 // 4

    def estimate(self, data: Sample, fixed: Mapping[str, Array]) -> EventEstimate:
        """The marginals stay as they are. A start with a `df` makes it a t copula."""
        if data.values.shape[1:] != self.event_shape():
            raise InvalidInput(("value",), f"must have {len(self.parts)} numbers in each row")
        bound = self.bind({name: as_dense(x).values[()] for name, x in self.block.items()})
        log_tails, signs = bound._tails(data.values)
        data.require(log_tails > -inf, "must be inside each marginal's support, and not on its end")
        is_df_free = bound.df is not None and "df" not in fixed
        return copula_estimate(data, log_tails, signs, fixed.get("df", bound.df), is_df_free)

    def _log_dependence(self, log_tails: Array, signs: Array) -> Array:
        """The log density of the scores, less those of each one alone."""
        if (df := self.df) is None:
            z = signs * normal_scores(log_tails)
            return 0.5 * (squared_norm(z) - self.scale.quadratic(z)) - self.scale.half_log_det()
        # A score is z·exp(excess). Where there is an excess, densities are powers of the scale.
        z, excess = student_scores(expand(df), log_tails)
        top, size = largest(excess), len(self.parts)
        joint = student.log_density(df, self.scale, signs * z * exp(excess - expand(top)), 0.0)
        alone = student.log_density(expand(df), Factor(np.ones((1, 1))), expand(z), 0.0)
        return (joint - (df + size) * top) - total(alone - expand(df + 1) * excess)

    def from_levels(self, levels: Array) -> Array:
        if self.df is None:
            return self.sample([levels])
        return self.at_scores(*scores_at_levels(self.df, self.scale, levels))

    def streams(self) -> list[Stream]:
        return [Stream((), self.event_shape()), *(() if self.df is None else gamma_streams())]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        if self.df is not None:
            return self.at_scores(*drawn_scores(self.df, self.scale, uniforms))
        return self.at_scores(self.scale.colour(expand(standard_normals(uniforms[0])))[..., 0])

    def at_scores(self, z: Array, factor: Array = 1.0) -> Array:
        """The outcomes that have these scores. Each comes from its smaller tail, times `factor`."""
        signs = np.copysign(1.0, constant(z))
        tails = tail_of(None if self.df is None else expand(self.df), signs * z) * factor
        parts = enumerate(self.marginals)
        return _vector(
            [x.apply(_quantile, tails[..., k], signs[..., k], name="tail") for k, x in parts]
        )


def _quantile(marginal: Univariate, tail: Array, sign: Array) -> Array:
    return branch(
        sign < 0,
        lambda marginal, tail: marginal.at_level("icdf", tail),
        lambda marginal, tail: marginal.at_level("isf", tail),
        marginal,
        tail,
    )


def _vector(entries: Sequence[Array]) -> Array:
    return concatenate(list(map(expand, entries)))
