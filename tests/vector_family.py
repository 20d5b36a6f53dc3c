"""A family of vectors, to show that events pass through every layer. It is not built in."""

import numpy as np

from variate import Family, InvalidInput, registry
from variate.core.constraints import positive
from variate.core.declaration import Parameter
from variate.core.formulas import Formulas


class Waits(Family):
    """Independent exponential waits."""

    rate: Parameter = Parameter(positive, "each wait's rate", example=1, event_rank=1)
    unit: Parameter = Parameter(positive, "a factor on all waits", example=1)


@Waits.implemented_by
class WaitsFormulas(Formulas):
    event_rank = 1
    operations = ("log_prob", "mean", "entropy", "sample", "evaluate", "log_likelihood")

    def event_shape(self):
        if not all(self.rate.event_shape):
            raise InvalidInput(("rate",), "must not be empty")
        return self.rate.event_shape

    def lanes(self):
        return [(axis,) for axis in range(self.rate.event_shape[0])]

    def mean(self):
        return np.reshape(self.unit, (-1, 1)) / self.rate

    def entropy(self):
        return (1 + np.log(self.mean())).sum(-1)

    def at_point(self, operation, x):
        return (-x / self.mean() - np.log(self.mean())).sum(-1)

    def sample(self, uniforms):
        return -np.log(np.stack(uniforms, -1)) * self.mean()


def serve():
    """`variate serve`, as if the family were built in."""
    registry.FAMILIES["waits"] = registry.DISTRIBUTIONS["waits"] = Waits
    from variate.cli import main

    main()
