"""The public face of every distribution."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from inspect import Parameter as Argument
from inspect import Signature
from typing import Any, ClassVar, NamedTuple, Self

from numpy.typing import ArrayLike

from variate.algorithms import evaluate as jobs
from variate.algorithms.fitting.fit import fit
from variate.algorithms.fitting.result import Fit
from variate.algorithms.likelihood import Likelihood, likelihood
from variate.algorithms.observations import Observations
from variate.algorithms.risk.jobs import layer_job, shortfall_job
from variate.core.declaration import Parameter, Support
from variate.core.formulas import POINTS, QUANTILES, STATISTICS, Formulas
from variate.core.hints import operation_hint
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.job import Job
from variate.runtime.rules import Rule, enforce
from variate.runtime.tensors import Tensor, as_tensor
from variate.runtime.tiles import Shape, broadcast

# Every family by its snake_case name. Declaring a parameter is what enters one.
FAMILIES: dict[str, type["Distribution"]] = {}

# The operations that have a gradient. Each makes its job from a distribution, the arguments of
# the method of its name, and `wrt`.
GRADIENT_JOBS: dict[str, Callable[..., Job | Likelihood]] = {
    **{name: jobs.single(name) for name in POINTS + QUANTILES + STATISTICS},
    "sample": jobs.sampling,
    "rsample": jobs.sampling,
    "log_likelihood": likelihood,
    "expected_shortfall": shortfall_job,
    "layer_mean": layer_job,
}


class Gradient(NamedTuple):
    """A result, and its derivative in each input. All have one shape.

    For `log_likelihood` alone, each has the shape of its input and is that of the result's sum.
    """

    result: Array
    gradient: dict[str, Array]


class Distribution(Formulas):
    """A batch of distributions of one family.

    Parameters and arguments are numbers or arrays that broadcast together. A result is a float64
    scalar or array. Invalid input raises `InvalidInput`, a `ValueError`; with `validate_args=False`
    the elements concerned are NaN instead.
    """

    family: ClassVar[str]
    parameters: ClassVar[dict[str, Parameter]] = {}
    __signature__: ClassVar[Signature]
    _family_rules: ClassVar[list[Rule]]
    # The pairs of parameters of which exactly one is given.
    _alternatives: ClassVar[list[tuple[str, str]]]
    # The names of the arguments that are required, and of all.
    _keywords: ClassVar[tuple[set[str], set[str]]]

    batch_shape: Shape
    validate_args: bool
    _inputs: dict[str, Tensor]
    _unchecked: Sequence[Rule]

    def __init_subclass__(cls) -> None:
        declared = {name: p for name, p in vars(cls).items() if isinstance(p, Parameter)}
        if not declared:
            return
        cls.family = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        cls.parameters = declared
        cls._family_rules = [rule for parameter in declared.values() for rule in parameter.rules()]
        cls._alternatives = [(p.instead_of, name) for name, p in declared.items() if p.instead_of]
        optional = {"validate_args"}.union(*cls._alternatives)
        cls._keywords = declared.keys() - optional, declared.keys() | optional
        cls.__signature__ = Signature(
            [
                Argument(
                    name,
                    Argument.POSITIONAL_OR_KEYWORD,
                    default=None if name in optional else Argument.empty,
                )
                for name in [*declared, "validate_args"]
            ]
        )
        FAMILIES[cls.family] = cls

    def __init__(
        self, *args: ArrayLike | Tensor | None, **kwargs: ArrayLike | Tensor | None
    ) -> None:
        given = kwargs
        # Binding is slow, and with keywords alone it has only names to check.
        if args or not self._keywords[0] <= kwargs.keys() <= self._keywords[1]:
            given = self.__signature__.bind(*args, **kwargs).arguments
        inputs = {
            name: as_tensor(name, x)
            for name in self.parameters
            if (x := given.get(name)) is not None
        }
        rules = self._family_rules
        if len(inputs) < len(self.parameters) or self._alternatives:
            self._check_present(inputs)
            rules = [rule for rule in rules if rule.names[0] in inputs]
        self._adopt(inputs, rules, given.get("validate_args"))

    def _check_present(self, inputs: dict[str, Tensor]) -> None:
        for first, second in self._alternatives:
            if (first in inputs) == (second in inputs):
                raise InvalidInput((), f"needs exactly one of {first} and {second}")
        if absent := sorted(self._keywords[0] - inputs.keys()):
            raise InvalidInput((absent[0],), "is required")

    def _adopt(self, inputs: dict[str, Tensor], rules: Sequence[Rule], validate_args: Any) -> None:
        """Take these tensors as the inputs. The rules are enforced now, or else block by block."""
        self._inputs = inputs
        self.batch_shape = broadcast({name: tensor.shape for name, tensor in inputs.items()})
        self.validate_args = validate_args is None or bool(validate_args)
        self._unchecked = () if self.validate_args else rules
        if self.validate_args:
            enforce(rules, inputs)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={getattr(self, name)}" for name in self._inputs)
        return f"{type(self).__name__}({arguments})"

    @classmethod
    def summary(cls) -> str:
        """What the family is, in one line."""
        return (cls.__doc__ or "").partition("\n")[0]

    @property
    def support(self) -> Support:
        """The least and greatest possible values of each element of the batch."""

        def kernel(block: dict[str, Array]) -> list[Array]:
            return list(self._bind(block)._support()[:2])

        identity, outputs = (self._structure(), "support"), ["lower", "upper"]
        job = Job(kernel, identity, self._inputs, self.batch_shape, outputs, 1, self._unchecked)
        lower, upper = _run(job).values()
        return Support(lower, upper, self.discrete)

    @property
    def mean(self) -> Array:
        """The expected value: +∞ where it diverges, NaN where it is undefined."""
        return self._single("mean")

    @property
    def variance(self) -> Array:
        """The expected squared distance from the mean."""
        return self._single("variance")

    @property
    def stddev(self) -> Array:
        """The square root of the variance."""
        return self._single("stddev")

    @property
    def skewness(self) -> Array:
        """The third standardised moment."""
        return self._single("skewness")

    @property
    def excess_kurtosis(self) -> Array:
        """The fourth standardised moment, less the normal distribution's 3."""
        return self._single("excess_kurtosis")

    @property
    def mode(self) -> Array:
        """The likeliest value: the least of several, and NaN for a flat density."""
        return self._single("mode")

    @property
    def median(self) -> Array:
        """The quantile at one half."""
        return self._single("median")

    def entropy(self) -> Array:
        """The entropy, in nats."""
        return self._single("entropy")

    def log_prob(self, value: ArrayLike) -> Array:
        """The logarithm of the density, or of the mass, at each point."""
        return self._single("log_prob", value)

    def prob(self, value: ArrayLike) -> Array:
        """The density, or the mass, at each point."""
        return self._single("prob", value)

    def cdf(self, value: ArrayLike) -> Array:
        """P(X ≤ value)."""
        return self._single("cdf", value)

    def sf(self, value: ArrayLike) -> Array:
        """P(X > value), with all its digits where the CDF rounds to 1."""
        return self._single("sf", value)

    def log_cdf(self, value: ArrayLike) -> Array:
        """log P(X ≤ value), also where the probability underflows."""
        return self._single("log_cdf", value)

    def log_sf(self, value: ArrayLike) -> Array:
        """log P(X > value), also where the probability underflows."""
        return self._single("log_sf", value)

    def icdf(self, value: ArrayLike) -> Array:
        """The lower quantile: the least x with P(X ≤ x) ≥ value."""
        return self._single("icdf", value)

    def isf(self, value: ArrayLike) -> Array:
        """The upper quantile: the least x with P(X > x) ≤ value."""
        return self._single("isf", value)

    def kl_divergence(self, q: "Distribution") -> Array:
        """KL(p ‖ q), the mean under p of log(p / q), in nats: +∞ if p has mass where q has none."""
        return _run(GRADIENT_JOBS["kl_divergence"](self, q))["kl_divergence"]

    def expected_shortfall(self, value: ArrayLike) -> Array:
        """The mean of the quantiles above the level `value`: +∞ where that diverges."""
        return _run(shortfall_job(self, value))["expected_shortfall"]

    def layer_mean(self, attachment: ArrayLike, exhaustion: ArrayLike) -> Array:
        """The expected payout of a layer: the integral of `sf` between its two ends."""
        return _run(layer_job(self, attachment, exhaustion))["layer_mean"]

    def evaluate(self, outputs: Sequence[str], value: ArrayLike | None = None) -> dict[str, Array]:
        """Several statistics, with points or with quantiles, in one pass and one shape."""
        return _run(jobs.evaluation(self, outputs, value))

    def sample(
        self, sample_shape: int | Sequence[int] = (), *, seed: int | None = None, offset: int = 0
    ) -> Array:
        """Random draws, of shape `sample_shape + batch_shape`.

        Element i of the flattened result is draw number `offset + i` of the seed, however the job
        is split. Draws are not for cryptography or differential privacy.
        """
        return _run(jobs.sampling(self, sample_shape, seed=seed, offset=offset))["sample"]

    rsample = sample

    def log_likelihood(
        self,
        value: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        truncated_below: ArrayLike | None = None,
    ) -> Array:
        """The log likelihood of the observations along the last axis.

        Give K candidate parameter sets the shape [K, 1]. A row whose value is missing is left out.
        """
        observed = {"weights": weights, "censored": censored, "truncated_below": truncated_below}
        return _run(likelihood(self, value, wrt=(), **observed))["log_likelihood"]

    @classmethod
    def fit(
        cls,
        value: ArrayLike,
        *,
        fixed: Mapping[str, float] | None = None,
        weights: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        truncated_below: ArrayLike | None = None,
    ) -> Fit[Self]:
        """The parameters of greatest likelihood, with their standard errors and covariance.

        A row whose value is missing is left out. Data that have no maximum are refused.
        """
        if cls.family not in FAMILIES:
            raise InvalidInput(("family",), "must be a plain family, and not a composed one")
        return fit(cls, Observations(value, weights, censored, truncated_below), fixed)

    def gradient(self, operation: str, *args: Any, wrt: jobs.Wrt = None, **kwargs: Any) -> Gradient:
        """An operation's result with its exact derivatives, in all inputs or in those of `wrt`.

        The other arguments are the operation's own.
        """
        if operation not in GRADIENT_JOBS:
            hint = operation_hint(operation, GRADIENT_JOBS)
            raise InvalidInput(("operation",), f"{shortened(operation)!r} has no gradient: {hint}")
        job = GRADIENT_JOBS[operation](self, *args, wrt=wrt, **kwargs)
        (_, result), *slopes = _run(job).items()
        return Gradient(result, {name.removeprefix(jobs.GRADIENT_PREFIX): x for name, x in slopes})

    def _single(self, operation: str, value: ArrayLike | None = None) -> Array:
        return self.evaluate([operation], value)[operation]

    def _differentiable(self) -> list[str]:
        return [name for name in self._inputs if not self.parameters[name].constraint.integer]

    def _differentiable_in_draws(self, wrt: jobs.Wrt) -> list[str]:
        """The inputs that a draw has slopes in. It may refuse those of `wrt` with a reason."""
        return self._differentiable()

    def _check_has_mode(self) -> None:
        """Refuse, if this kind of distribution has no mode."""

    def _structure(self) -> Hashable:
        """All that the formulas depend on, apart from the numbers in the inputs."""
        return type(self), *self._inputs


def _run(job: Job | Likelihood) -> dict[str, Array]:
    return {name: tensor.to_numpy() for name, tensor in job.run().items()}
