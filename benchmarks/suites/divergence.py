"""The divergence in process against torch's, on pairs for which it has a formula."""

from functools import partial

import numpy as np
import torch

from benchmarks.timing import OURS, against_fastest, best_times
from variate import FAMILIES

_SIZE = 10**6
_PAIRS = [
    *((name, name) for name in ("normal", "laplace", "pareto", "gamma", "beta", "poisson")),
    ("laplace", "normal"),
    ("pareto", "gamma"),
]


def divergences(only, share):
    rng = np.random.default_rng(0)
    for pair in _PAIRS:
        # p's parameters are the greater, so that a Pareto's support lies within the other's.
        sides = [
            (
                FAMILIES[name],
                {key: rng.uniform(least, least + 2, _SIZE) for key in FAMILIES[name].parameters},
            )
            for name, least in zip(pair, (3, 1), strict=True)
        ]
        for gradient in (False, True):
            label = " to ".join(pair) + ", gradient" * gradient
            if all(word in label for word in only.split()) and rng.random() < share:
                ours, theirs = (partial(f, sides, gradient) for f in (_ours, _torch))
                np.testing.assert_allclose(ours(), theirs(), 1e-6, 1e-9)
                times = best_times({OURS: ours, "torch": theirs})
                yield against_fastest("divergence", label, _SIZE, times)


def _ours(sides, with_gradient):
    p, q = (family(**parameters) for family, parameters in sides)
    if not with_gradient:
        return [p.kl_divergence(q)]
    result, gradient = p.gradient("kl_divergence", q)
    return [result, *gradient.values()]


def _torch(sides, with_gradient):
    pair, leaves = [], []
    for family, parameters in sides:
        tensors = {
            k: torch.from_numpy(x).requires_grad_(with_gradient) for k, x in parameters.items()
        }
        pair.append(getattr(torch.distributions, family.__name__)(**tensors, validate_args=False))
        leaves += tensors.values()
    result = torch.distributions.kl_divergence(*pair)
    derivatives = (
        torch.autograd.grad(result, leaves, torch.ones_like(result), materialize_grads=True)
        if with_gradient
        else ()
    )
    return [x.detach().numpy() for x in (result, *derivatives)]
