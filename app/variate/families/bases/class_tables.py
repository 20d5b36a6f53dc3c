"""The tables of masses, tails and statistics that the formulas of K classes read."""

from collections.abc import Callable, Hashable, Sequence
from math import inf

import numpy as np

from variate.families.bases.classes import WithClasses
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.stable import log_add_exp
from variate.numerics.multivariate.reverse import Node, gradients
from variate.numerics.multivariate.runs import Runs


class ClassTables:
    """What the family gives for a block of vectors, with a row for each. None is made unasked."""

    def __init__(self, family: WithClasses, vectors: Array) -> None:
        self.name, self.size = family.given_name, vectors.shape[-1]
        self.given = np.reshape(vectors, (-1, self.size))
        self.family = family.bind({self.name: self.given})
        self._made: dict[Hashable, Array] = {}

    def _once(self, key: Hashable, make: Callable[[], Array]) -> Array:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def points(self, operation: str) -> Array:
        """A point operation at each class."""
        classes = np.arange(float(self.size), like=self.given)[:, None]
        return self._once(
            operation, lambda: np.swapaxes(self.family.at_point(operation, classes), 0, 1)
        )

    def statistic(self, name: str) -> Array:
        return self._once(name, lambda: self.family.statistic(name))

    def gradient(self, name: str) -> Array:
        def make() -> Array:
            given = Node(self.given)
            found = self.family.bind({self.name: given}).statistic(name)
            return gradients(found, np.zeros_like(self.given[:, 0]) + 1, {name: given})[name]

        return self._once((name, "gradient"), make)

    def log_sums(self, operation: str) -> Runs:
        """Those of any run of a point operation's results, by their logarithms."""
        runs: Runs = self._once(
            (operation, "runs"), lambda: Runs(self.points(operation), log_add_exp, -inf)
        )
        return runs

    def possible(self, sign: float) -> Runs:
        """The greatest of sign·index, among the classes of a run that are not masked."""

        def make() -> Runs:
            indices = sign * np.arange(float(self.size))
            return Runs(np.where(self.family.chances.is_masked, -inf, indices), np.maximum, -inf)

        runs: Runs = self._once(("possible", sign), make)
        return runs

    def ends(self) -> Sequence[Array]:
        ends: Sequence[Array] = self._once(
            "ends", lambda: [end + 0.0 for end in self.family.support()[:2]]
        )
        return ends

    def running_weights(self) -> Array:
        return self._once("running", lambda: np.cumsum(self.family.chances.weights, axis=-1))

    def log_rates(self) -> Array:
        """How fast each entry of a vector adds to its own class's chance, before normalising."""

        def make() -> Array:
            logs = self.points("log_prob")
            if self.name == "logits":
                return logs
            log_share, weight = (np.max(x, axis=-1)[:, None] for x in (logs, self.given))
            return np.broadcast_to(log_share - log(weight), logs.shape)

        return self._once("rates", make)
