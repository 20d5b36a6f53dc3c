"""Composed distributions in process, against the library that has each of them."""

from functools import partial

import numpy as np
import torch
from scipy import stats

from benchmarks.timing import OURS, against_fastest, best_times
from variate import Mixture, Normal, Tanh, Transformed, Truncated

_SIZE = 10**5
_OF_SCIPY = {"log_prob": "logpdf", "cdf": "cdf", "icdf": "ppf"}
_WEIGHTS = (1.0, 2.0, 3.0)


def compositions(only, share):
    rng = np.random.default_rng(0)
    loc, value = rng.uniform(0, 1, (2, _SIZE))
    for kind, ours, peer, theirs, operations in [
        ("truncated normal", _truncated, "scipy", _scipy_truncated, _OF_SCIPY),
        ("tanh of a normal", _squashed, "torch", _torch_squashed, ("log_prob", "cdf", "icdf")),
        ("mixture of normals", _mixed, "torch", _torch_mixed, ("log_prob", "cdf")),
    ]:
        for operation in operations:
            label = f"{kind} {operation}"
            if all(word in label for word in only.split()) and rng.random() < share:
                runs = {OURS: partial(_evaluated, ours), peer: theirs}
                runs = {name: partial(run, loc, operation, value) for name, run in runs.items()}
                np.testing.assert_allclose(runs[OURS](), runs[peer](), 1e-6, 1e-9)
                yield against_fastest("composed", label, _SIZE, best_times(runs))


def _evaluated(compose, loc, operation, value):
    return getattr(compose(loc), operation)(value)


def _truncated(loc):
    return Truncated(Normal(loc, 1), 0, 2)


def _squashed(loc):
    return Transformed(Normal(loc, 1), Tanh())


def _mixed(loc):
    return Mixture([(weight, Normal(loc, weight)) for weight in _WEIGHTS])


def _scipy_truncated(loc, operation, value):
    return getattr(stats.truncnorm, _OF_SCIPY[operation])(value, -loc, 2 - loc, loc)


def _torch_squashed(loc, operation, value):
    base = torch.distributions.Normal(torch.from_numpy(loc), 1.0)
    whole = torch.distributions.TransformedDistribution(base, torch.distributions.TanhTransform())
    return getattr(whole, operation)(torch.from_numpy(value)).numpy()


def _torch_mixed(loc, operation, value):
    weights = torch.tensor(_WEIGHTS, dtype=torch.float64)
    parts = torch.distributions.Normal(torch.from_numpy(loc)[:, None], weights)
    whole = torch.distributions.MixtureSameFamily(torch.distributions.Categorical(weights), parts)
    return getattr(whole, operation)(torch.from_numpy(value)).numpy()
