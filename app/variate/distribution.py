"""The object that users hold: a batch of distributions that is validated and never changes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, Unpack, cast, overload

import numpy as np

from variate.algorithms.differentiate import GRADIENT_PREFIX, Wrt
from variate.algorithms.evaluate import evaluation, support_job
from variate.algorithms.fitting.batch_result import Fits
from variate.algorithms.fitting.compiled import compiled_fit, count_use
from variate.algorithms.fitting.event_result import EventFit, EventFits
from variate.algorithms.fitting.events import EventFitPlan
from variate.algorithms.fitting.groups import Keys
from variate.algorithms.fitting.plan import DataSets, FitKeywords, FitPlan
from variate.algorithms.fitting.result import Fit
from variate.algorithms.jobs import GRADIENT_JOBS
from variate.algorithms.sample import Generator, Integer, checked_draws, sampling
from variate.computable import Computable, run_job
from variate.core import support
from variate.core.formulas import Formulas
from variate.core.hints import operation_hint
from variate.core.multivariate import Multivariate
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.tensors import Dense, Doubles, Flags, Numbers
from variate.runtime.tiles import Shape


class Support(support.Support):
    """Where each element of a batch has its mass. Finite ends are included."""

    __slots__ = ()

    def contains(self, value: Numbers) -> Flags:
        """Whether each value is a possible one. The answer for a missing value is masked."""
        is_array = hasattr(value, "__array_ufunc__") and np.asarray(value).dtype != object
        # A series is left as it is, so that the answer is a series with the same index.
        x: Any = value if is_array else cast(Dense, as_tensor("value", value)).to_numpy()
        if any(np.ma.is_masked(y) and not np.ndim(y) for y in (x, self.lower)):
            # Comparing a masked scalar gives a float, which `&` refuses.
            return np.ma.MaskedArray(np.zeros(np.broadcast(x, self.lower).shape, bool), True)
        return cast(Flags, super().contains(x))


class Gradient(NamedTuple):
    """A result, and its derivative in each input. All have the same shape.

    A derivative in a vector or matrix has that input's event axes too. With a cotangent, and always
    for `log_likelihood`, each derivative has the shape of its input, as a sum over results.
    """

    result: Doubles
    gradient: dict[str, Doubles]


class Distribution(Computable):
    """A batch of distributions of one kind.

    Parameters and arguments are numbers or arrays that broadcast together. A result is a float64
    scalar or array. Invalid input raises `InvalidInput`, a `ValueError`; with `validate_args=False`
    the elements concerned are NaN instead.
    """

    # The name of this kind of distribution in a request.
    family: ClassVar[str]
    formulas: ClassVar[type[Formulas]]
    _name_field = "family"

    @property
    def validate_args(self) -> bool:
        """Whether invalid input raises an error. If not, it gives NaN."""
        return self._validates

    @property
    def discrete(self) -> bool:
        """Whether all the mass is on the integers."""
        return self.structure.discrete

    @property
    def batch_shape(self) -> Shape:
        """The common shape of the parameters."""
        return self.batch.shape

    @property
    def event_shape(self) -> Shape:
        """The shape of one outcome. It is () for a distribution of one number."""
        return self.batch.event_shape

    @property
    def support(self) -> Support:
        """The least and greatest possible values of each element of the batch."""
        lower, upper = run_job(support_job(self.batch)).values()
        return Support(lower, upper, self.discrete)

    @property
    def mean(self) -> Doubles:
        """The expected value: +∞ where it diverges, NaN where it is undefined."""
        return self._single("mean")

    @property
    def variance(self) -> Doubles:
        """The expected squared distance from the mean."""
        return self._single("variance")

    @property
    def stddev(self) -> Doubles:
        """The standard deviation: the square root of the variance."""
        return self._single("stddev")

    @property
    def skewness(self) -> Doubles:
        """The third standardised moment."""
        return self._single("skewness")

    @property
    def excess_kurtosis(self) -> Doubles:
        """The fourth standardised moment, less the normal distribution's 3."""
        return self._single("excess_kurtosis")

    @property
    def mode(self) -> Doubles:
        """The likeliest value: the least of several, and NaN for a flat density."""
        return self._single("mode")

    @property
    def median(self) -> Doubles:
        """The quantile at one half: the 50th percentile."""
        return self._single("median")

    @property
    def covariance(self) -> Doubles:
        """The covariance matrix of a distribution of vectors."""
        return self._single("covariance")

    def entropy(self) -> Doubles:
        """The entropy, in nats."""
        return self._single("entropy")

    def log_prob(self, value: Numbers) -> Doubles:
        """The logarithm of the density, or of the mass, at each point."""
        return self._single("log_prob", value)

    def prob(self, value: Numbers) -> Doubles:
        """The density (PDF), or the mass (PMF), at each point."""
        return self._single("prob", value)

    def cdf(self, value: Numbers) -> Doubles:
        """The cumulative distribution function: P(X ≤ value)."""
        return self._single("cdf", value)

    def sf(self, value: Numbers) -> Doubles:
        """The survival function or tail probability: P(X > value).

        It keeps all its digits where the CDF rounds to 1.
        """
        return self._single("sf", value)

    def log_cdf(self, value: Numbers) -> Doubles:
        """log P(X ≤ value), also where the probability underflows."""
        return self._single("log_cdf", value)

    def log_sf(self, value: Numbers) -> Doubles:
        """log P(X > value), also where the probability underflows."""
        return self._single("log_sf", value)

    def icdf(self, value: Numbers) -> Doubles:
        """The quantile, percentile or value at risk (ppf): the least x with P(X ≤ x) ≥ value.

        The 99th percentile is at 0.99. Levels and parameters broadcast, so two lists of one length
        are paired. For several quantiles of each parameter set, give each set a row: `alpha`
        `[[5], [8]]` with `value` `[0.5, 0.9, 0.99]` gives two rows of three.
        """
        return self._single("icdf", value)

    def isf(self, value: Numbers) -> Doubles:
        """The upper quantile, or return level: the least x with P(X > x) ≤ value."""
        return self._single("isf", value)

    def kl_divergence(self, q: "Distribution") -> Doubles:
        """KL(p ‖ q), the mean under p of log(p / q), in nats: +∞ if p has mass where q has none."""
        return self._call("kl_divergence", (q,), {}, wrt=())["kl_divergence"]

    def expected_shortfall(self, value: Numbers) -> Doubles:
        """The mean of the quantiles above the level `value` (CVaR, TVaR): +∞ if that diverges."""
        return self._single("expected_shortfall", value)

    def layer_mean(self, attachment: Numbers, exhaustion: Numbers) -> Doubles:
        """The expected payout of a layer: the integral of `sf` between its two ends."""
        return self._single("layer_mean", attachment, exhaustion)

    def evaluate(self, outputs: Sequence[str], value: Numbers | None = None) -> dict[str, Doubles]:
        """Several statistics, with points or with quantiles, in one pass and one shape."""
        arguments = () if value is None else (value,)
        call = "evaluate", repr(outputs), value is None
        return self._outputs(call, arguments, lambda: evaluation(self.batch, outputs, value))

    def sample(
        self,
        sample_shape: Integer | Sequence[Integer] = (),
        *,
        seed: Integer | None = None,
        offset: Integer = 0,
        generator: Generator = "random",
    ) -> Doubles:
        """Random draws, of shape `sample_shape + batch_shape + event_shape`.

        Event i of the flattened result is draw number `offset + i` of the seed, however the job
        is split. So two calls with one seed are dependent, even for different distributions.
        Draws are not for cryptography or differential privacy.

        With the generator "sobol", scrambled Sobol points go through the quantile. Each number of
        `batch_shape + event_shape` is a dimension, and `sample_shape` counts points.
        """
        if generator == "random" and (plan := self.structure.plans.get("sample")):
            draws = checked_draws(sample_shape, seed=seed, offset=offset)
            if results := plan.draw(self.operands, draws):
                return results[0]  # type: ignore[no-any-return]
        job = sampling(self.batch, sample_shape, seed=seed, offset=offset, generator=generator)
        return self._learn_and_run("sample", (), job)["sample"]

    rsample = sample

    def log_likelihood(
        self,
        value: Numbers,
        *,
        weights: Numbers | None = None,
        censored: Numbers | None = None,
        value_upper: Numbers | None = None,
        truncated_below: Numbers | None = None,
        truncated_above: Numbers | None = None,
    ) -> Doubles:
        """The log likelihood of the observations along the last axis.

        Give K candidate parameter sets the shape [K, 1]. A row whose value is missing is left out.
        """
        observed = {"weights": weights, "censored": censored, "value_upper": value_upper}
        observed |= {"truncated_below": truncated_below, "truncated_above": truncated_above}
        return self._call("log_likelihood", (value,), observed, wrt=())["log_likelihood"]

    # An array of unknown rank matches the first of these, and so counts as one data set.
    @overload
    @classmethod
    def fit(
        cls,
        value: np.ndarray[tuple[int], Any],
        *,
        group_by: None = None,
        start: Self | None = None,
        **keywords: Unpack[FitKeywords],
    ) -> Fit[Self]: ...

    @overload
    @classmethod
    def fit(  # type: ignore[overload-overlap]
        cls,
        value: DataSets,
        *,
        group_by: None = None,
        start: Self | None = None,
        **keywords: Unpack[FitKeywords],
    ) -> Fits[Self]: ...

    @overload
    @classmethod
    def fit(
        cls,
        value: Numbers,
        *,
        group_by: None = None,
        start: Self | None = None,
        **keywords: Unpack[FitKeywords],
    ) -> Fit[Self]: ...

    @overload
    @classmethod
    def fit(
        cls,
        value: Numbers,
        *,
        group_by: Keys,
        start: Self | None = None,
        **keywords: Unpack[FitKeywords],
    ) -> Fits[Self]: ...

    @classmethod
    def fit(
        cls,
        value: Numbers,
        *,
        group_by: Keys | None = None,
        start: Self | None = None,
        fixed: Mapping[str, Numbers | None] | None = None,
        weights: Numbers | None = None,
        censored: Numbers | None = None,
        value_upper: Numbers | None = None,
        truncated_below: Numbers | None = None,
        truncated_above: Numbers | None = None,
        free: Sequence[str] | None = None,
        bounds: Mapping[str, Sequence[float | None]] | None = None,
        confidence: float | None = None,
        quantiles: Numbers | None = None,
        diagnostics: bool = False,
    ) -> Fit[Self] | Fits[Self] | EventFit[Self] | EventFits[Self]:
        """The maximum likelihood estimates (MLE), with standard errors and confidence intervals.

        A row whose value is missing is left out. Data that have no maximum are refused with the
        reason. Leading axes of `value`, or `group_by`, make many fits, and each may fail alone.
        A composition is fitted from a `start`. Vector parameters give `EventFit` or `EventFits`.
        """
        is_plain = (
            weights is censored is value_upper is truncated_below is truncated_above is None
            and (group_by is None and start is None and free is None and bounds is None)
            and (confidence is None and quantiles is None)
            and diagnostics is False
            and hasattr(cls, "formulas")
        )
        if is_plain and (
            fit := compiled_fit(cls.formulas, partial(_constructed, cls), value, fixed)
        ):
            return fit
        observed = {"weights": weights, "censored": censored, "value_upper": value_upper}
        observed |= {"truncated_below": truncated_below, "truncated_above": truncated_above}
        options = {"confidence": confidence, "quantiles": quantiles, "diagnostics": diagnostics}
        plan = cls.fit_plan(
            start, {"value": value, **observed}, fixed=fixed, free=free, bounds=bounds, **options
        )
        if is_plain:
            count_use(cls.formulas, fixed)
        return plan.run(group_by)

    @classmethod
    def fit_plan(
        cls, start: Self | None, observed: Mapping[str, Any], **options: Any
    ) -> FitPlan[Self] | EventFitPlan[Self]:
        """A fit that is checked but has not run, so that a server can weigh its cost first."""
        if start is None:
            if not hasattr(cls, "formulas"):
                raise InvalidInput(("start",), "is required, unless `fit` is called on a family")
            if issubclass(cls.formulas, Multivariate):
                return EventFitPlan(cls.formulas, partial(_constructed, cls), observed, **options)
            return FitPlan(cls.formulas, partial(_constructed, cls), observed, **options)
        if not isinstance(start, cls):
            raise InvalidInput(("start",), f"must be a {cls.__name__}")
        if not start.structure.is_univariate:
            return EventFitPlan(start.batch, start.replaced, observed, **options)
        return FitPlan(start.batch, start.replaced, observed, **options)

    def gradient(
        self,
        operation: str,
        *args: Any,
        wrt: Wrt = None,
        cotangent: Numbers | None = None,
        **kwargs: Any,
    ) -> Gradient:
        """An operation's result with its exact derivatives, in all inputs or in those of `wrt`.

        With a `cotangent` that broadcasts to the result, each derivative is that of
        sum(cotangent * result), and has the shape of its input. A result of vectors or matrices
        needs one. The other arguments are the operation's own.
        """
        if operation not in GRADIENT_JOBS:
            hint = operation_hint(operation, GRADIENT_JOBS)
            raise InvalidInput(("operation",), f"{shortened(operation)!r} has no gradient: {hint}")
        (_, result), *derivatives = self._call(operation, args, kwargs, wrt, cotangent).items()
        return Gradient(result, {name.removeprefix(GRADIENT_PREFIX): x for name, x in derivatives})


def kl_divergence(p: Distribution, q: Distribution) -> Doubles:
    """KL(p ‖ q) in nats, for each element of the two batches broadcast together.

    >>> from variate import Laplace, Normal
    >>> kl_divergence(Normal([0, 1], 1), Laplace(0, 1)).round(4)
    array([0.0721, 0.4408])
    """
    if not isinstance(p, Distribution):
        raise InvalidInput(("p",), "must be a distribution")
    return p.kl_divergence(q)


def _constructed(family: Any, parameters: Mapping[str, Any]) -> Any:
    return family(**parameters)
