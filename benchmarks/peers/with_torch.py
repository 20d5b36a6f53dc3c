import math

import torch

from variate import FAMILIES

_OPERATIONS = {
    "log_prob",
    "prob",
    "cdf",
    "icdf",
    "mean",
    "variance",
    "stddev",
    "mode",
    "entropy",
    "sample",
}


def native(array):
    return torch.as_tensor(array, dtype=torch.float64)


def function(case):
    name = FAMILIES[case.family].__name__ if case.family in FAMILIES else ""
    family = getattr(torch.distributions, name, None)
    if family is None or case.operation not in _OPERATIONS:
        return None

    def values(value=None, **parameters):
        return _operation(family(**parameters, validate_args=False), case, value)

    def with_gradients(**inputs):
        # Expanded, so that each element gets its own derivative and not their sum.
        leaves = {name: inputs[name].expand(case.size).requires_grad_() for name in case.wrt}
        result = values(**inputs | leaves)
        derivatives = torch.autograd.grad(
            result, list(leaves.values()), torch.ones_like(result), materialize_grads=True
        )
        return [result.detach(), *derivatives]

    return with_gradients if case.gradient else lambda **inputs: [values(**inputs)]


def _operation(distribution, case, value):
    match case.operation:
        case "sample":
            draw = distribution.rsample if case.gradient else distribution.sample
            return draw(() if distribution.batch_shape else (case.size,))
        case "log_prob" | "prob" | "cdf":
            result = (
                distribution.cdf(value) if case.operation == "cdf" else distribution.log_prob(value)
            )
            # torch applies its formulas below the support too.
            if (lower := getattr(distribution.support, "lower_bound", None)) is not None:
                result = torch.where(
                    value < lower, 0 if case.operation == "cdf" else -math.inf, result
                )
            return result.exp() if case.operation == "prob" else result
        case "icdf":
            return distribution.icdf(value)
        case "entropy":
            return distribution.entropy()
    return getattr(distribution, case.operation)
