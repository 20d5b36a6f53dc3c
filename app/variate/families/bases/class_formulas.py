"""A distribution on the indices of K classes, as the formulas of one number.

Truncations, transforms, mixtures, censored rows and sums all run on such formulas. These read their
results from tables, which are made once for each block of vectors.
"""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Self

import numpy as np

from variate.core.multivariate import Vectors
from variate.core.support import Bounds, Breakpoints, Centre, Point, Span, Support
from variate.families.bases.class_tables import ClassTables
from variate.families.bases.classes import WithClasses
from variate.families.bases.discrete import Discrete
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, tangents, with_partials
from variate.numerics.arithmetic.elementary import LOG_2, exp, log1mexp
from variate.numerics.arithmetic.stable import log_add_exp
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.multivariate.runs import looked_up
from variate.runtime.rules import Rule

_LOOKUP_COST = 100


class ClassFormulas(Discrete):
    """The one input is the place of an entry among the block's `Vectors`.

    That tells the element's row of the tables, and the class that its derivatives are taken in.
    """

    bounds = Bounds(0, inf)
    layer_cost_in_tails = 50

    def __init__(
        self, family: WithClasses, block: Mapping[str, Array], tables: ClassTables | None = None
    ) -> None:
        """`family` holds the whole tensors."""
        self._family, self._bound_tables = family, tables
        self.block, self.place = block, block[family.given_name]
        vars(self)["declaration"] = family.declaration

    def bind(self, block: Mapping[str, Array]) -> Self:
        given = block[self._family.given_name]
        is_new = isinstance(given, Vectors)
        tables = ClassTables(self._family, given.numbers) if is_new else self._bound_tables
        return type(self)(self._family, block, tables)

    def input_rules(self) -> Sequence[Rule]:
        return []

    def differentiable(self) -> list[str]:
        return []

    def cost(self, operation: str) -> int:
        is_lookup = operation not in ("icdf", "isf", "median", "sample", "log_cdf", "log_sf")
        return _LOOKUP_COST * (1 if is_lookup else self._family.size.bit_length())

    def irregular_count(self) -> int:
        return self._family.size

    # Reading the tables

    @property
    def _tables(self) -> ClassTables:
        assert self._bound_tables is not None
        return self._bound_tables

    @property
    def _row(self) -> Array:
        return np.floor(narrow(primal(self.place)) / self._tables.size)

    @property
    def _varied(self) -> Array:
        """The class whose entry the derivatives are in."""
        return narrow(primal(self.place)) - self._row * self._tables.size

    def _read(self, table: Array, k: Array) -> Array:
        column = np.fmin(np.fmax(narrow(primal(k)), 0.0), table.shape[-1] - 1)
        return looked_up(np.ravel(table), self._row * table.shape[-1] + column)

    def _in_range(self, x: Array) -> Array:
        """A number from the tables, in extended range if the block is."""
        return Wide(x) if isinstance(primal(self.place), Wide) else x

    def _log_sum(self, operation: str, first: Array, last: Array) -> Array:
        ends = (narrow(primal(x)) for x in (first, last))
        return self._in_range(self._tables.log_sums(operation).over(self._row, *ends))

    def _statistic(self, name: str) -> Array:
        value = self._in_range(self._read(self._tables.statistic(name)[:, None], 0.0))
        return with_partials(
            value, (self.place, lambda: self._read(self._tables.gradient(name), self._varied))
        )

    def _log_rate(self) -> Array:
        return self._in_range(self._read(self._tables.log_rates(), self._varied))

    # Statistics

    def mean(self) -> Array:
        return self._statistic("mean")

    def variance(self) -> Array:
        return self._statistic("variance")

    def regular_stddev(self) -> Array:
        return self._statistic("stddev")

    def skewness(self) -> Array:
        return self._statistic("skewness")

    def excess_kurtosis(self) -> Array:
        return self._statistic("excess_kurtosis")

    def mode(self) -> Array:
        return self._statistic("mode")

    def regular_entropy(self) -> Array:
        return self._statistic("entropy")

    # The chance of a run of classes, of which a mass and a tail are special cases

    def _log_outside(self, first: Array, last: Array) -> Array:
        below = where(first > 0, self._read(self._tables.points("log_cdf"), first - 1), -inf)
        return self._in_range(log_add_exp(below, self._read(self._tables.points("log_sf"), last)))

    def _with_derivative(
        self, value: Array, log_mass: Array, first: Array, last: Array, *, is_log: bool
    ) -> Array:
        """An entry moves mass to its class from all the classes, in proportion to their chances."""

        def derivative() -> Array:
            is_within = (first <= self._varied) & (self._varied <= last)
            gain = self._log_outside(first, last) - (log_mass if is_log else 0.0)
            exponent = self._log_rate() + where(is_within, gain, 0.0 if is_log else log_mass)
            found = where(is_within, 1.0, -1.0) * exp(exponent)
            return where(log_mass == -inf, 0.0, found) if is_log else found

        return with_partials(self._in_range(value), (self.place, derivative))

    def _point(self, operation: str, k: Array, first: Array, last: Array) -> Array:
        name = operation.removeprefix("log_")
        value = self._read(self._tables.points(operation), k)
        if not tangents(self.place):
            return self._in_range(value)
        log_mass = self._read(self._tables.points(f"log_{name}"), k)
        return self._with_derivative(value, log_mass, first, last, is_log=name != operation)

    def log_prob(self, k: Array) -> Array:
        return self._point("log_prob", k, k, k)

    def prob(self, k: Array) -> Array:
        return self._point("prob", k, k, k)

    def cdf(self, k: Array) -> Array:
        return self._point("cdf", k, 0.0, k)

    def log_cdf(self, k: Array) -> Array:
        return self._point("log_cdf", k, 0.0, k)

    def sf(self, k: Array) -> Array:
        return self._point("sf", k, k + 1, inf)

    def log_sf(self, k: Array) -> Array:
        return self._point("log_sf", k, k + 1, inf)

    def log_mass_between(self, first: Array, last: Array) -> Array:
        log_mass = narrow(self._log_sum("log_prob", first, last))
        rest = narrow(self._log_outside(first, last))
        log_mass = where(log_mass > -LOG_2, log1mexp(np.minimum(rest, -LOG_2 / 2)), log_mass)
        return self._with_derivative(log_mass, log_mass, first, last, is_log=True)

    # Where the mass is

    def has_first_order_mass(self) -> Mask:
        varied = self._varied
        is_empty = self._read(self._tables.points("log_prob"), varied) == -inf
        return is_empty & (varied == np.floor(varied)) & (self._log_rate() > -inf)

    def support(self) -> Support:
        least, most = (self._read(x[:, None], 0.0) for x in self._tables.ends())
        return Support(*self._with_varied(least, most, np.True_), integer=True)

    def possible_between(self, first: Array, last: Array) -> tuple[Array, Array]:
        first, last = np.ceil(narrow(primal(first))), np.floor(narrow(primal(last)))
        least, most = (x * self._tables.possible(x).over(self._row, first, last) for x in (-1, 1))
        return self._with_varied(least, most, (first <= self._varied) & (self._varied <= last))

    def _with_varied(self, least: Array, most: Array, is_within: Mask) -> tuple[Array, Array]:
        """A weight of 0 has a derivative, so its class is possible while that is taken."""
        varied, counts = self._varied, is_within & self.has_first_order_mass()
        return (
            where(counts, np.minimum(least, varied), least),
            where(counts, np.maximum(most, varied), most),
        )

    def reach(self) -> Support:
        return self.support()

    def bulk(self) -> Centre:
        return Centre(Point(np.floor(self._varied)), np.float64(1))

    def breakpoints(self) -> Breakpoints:
        every_class = Span(Point(np.float64(0)), Point(np.float64(self._tables.size - 1)))
        return super().breakpoints()._replace(irregular=[every_class])

    def peaks_between(self, first: Array, last: Array) -> list[Array]:
        classes = np.arange(float(self._tables.size))
        first, last = (narrow(primal(x))[..., None] for x in (first, last))
        given = self._tables.given[self._row.astype(np.intp)]
        heights = np.where((first <= classes) & (classes <= last), given, -inf)
        least, from_end = np.argmax(heights, axis=-1), np.argmax(heights[..., ::-1], axis=-1)
        return [least + 0.0, classes[-1] - from_end]

    # Quantiles, draws and layers

    def _count_below(self, table: Array, sign: float, level: Array) -> Array:
        """By binary search, how many of a row's entries times `sign` are below the level."""
        found, size = np.float64(0), self._tables.size
        for power in reversed(range(size.bit_length())):
            trial = np.minimum(found + 2**power, size)
            found = where(sign * self._read(table, trial - 1) < level, trial, found)
        return found

    def quantile(self, level: Array, upper: bool) -> Array:
        sign, tail = (-1.0, "sf") if upper else (1.0, "cdf")
        return self._count_below(self._tables.points(tail), sign, sign * level)

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        return self.quantile(level, upper), np.float64(0)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        running = self._tables.running_weights()
        return self._count_below(running, 1.0, narrow(uniforms[0]) * self._read(running, inf))

    def _area(self, tail: str, start: Array, stop: Array) -> Array:
        """The area under the steps of a tail, between two constants that are in order."""
        first, last = np.floor(start), np.floor(stop)
        head, foot = (
            exp(self._in_range(self._read(self._tables.points(tail), k))) for k in (first, last)
        )
        between = exp(self._log_sum(tail, first + 1, last - 1))
        rest = where(last > first, between + foot * (stop - last), 0.0)
        return head * (np.minimum(stop, first + 1) - start) + rest

    def layer(self, start: Array, stop: Array) -> Array:
        def derivative() -> Array:
            # What the class pays, less the layer's mean, as two areas that do not cancel.
            middle = np.minimum(np.maximum(self._varied, start), stop)
            excess = self._area("log_cdf", start, middle) - self._area("log_sf", middle, stop)
            return exp(self._log_rate()) * excess

        return with_partials(self._area("log_sf", start, stop), (self.place, derivative))
