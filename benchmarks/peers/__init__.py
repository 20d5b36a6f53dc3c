"""scipy.stats, torch.distributions, jax.jit and numpy.random behind one interface.

A peer has `native(array)`, which makes its own kind of array, and `function(case)`. That is None if
the peer lacks the operation, and otherwise takes the inputs by name and returns a list of arrays:
the result and then its gradients.
"""

from benchmarks.peers import with_jax, with_numpy, with_scipy, with_torch

PEERS = {"scipy": with_scipy, "torch": with_torch, "jax": with_jax, "numpy": with_numpy}
