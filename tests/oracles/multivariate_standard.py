"""Holds a result and its backward pass to the accuracy standard, against an mpmath oracle."""

import mpmath as mp
import numpy as np

from tests.oracles.multivariate_composed import oracle_of
from tests.oracles.standard import ATOL, GRADIENT_RTOL, ULPS, VALUE_RTOL
from variate import from_dict

_DIGITS = 400
_STEP = mp.mpf(10) ** -40
_SYMMETRIC = ("covariance_matrix", "precision_matrix", "scale_matrix", "correlation")
FIXED = ("total_count", "dim", "reinterpreted_batch_ndims")


def leaves(node, prefix=""):
    """The numbers in a request's fields, by their paths."""
    is_branch = isinstance(node, dict) or (isinstance(node, list) and isinstance(node[0], dict))
    if not is_branch:
        return {} if isinstance(node, str) else {prefix[:-1]: np.array(node, float)}
    children = node.items() if isinstance(node, dict) else enumerate(node)
    return {k: x for key, child in children for k, x in leaves(child, f"{prefix}{key}.").items()}


def with_leaves(node, numbers, prefix=""):
    if prefix[:-1] in numbers:
        return numbers[prefix[:-1]]
    if isinstance(node, dict):
        return {key: with_leaves(x, numbers, f"{prefix}{key}.") for key, x in node.items()}
    if isinstance(node, list):
        return [with_leaves(x, numbers, f"{prefix}{key}.") for key, x in enumerate(node)]
    return node


def directions(path, x, family):
    """The changes of one entry that keep an input what it is: symmetric, say, or triangular."""
    name, of_point = path.rpartition(".")[2], path == "value"
    is_symmetric = name in _SYMMETRIC or (of_point and family == "wishart")
    is_lower = name == "scale_tril" or (of_point and family == "lkj_cholesky")
    for index in np.ndindex(x.shape):
        is_fixed = name == "correlation" and index[0] == index[1]
        if not (
            ((is_symmetric or is_lower) and index[0] < index[1]) or is_fixed or np.isinf(x[index])
        ):
            direction = np.zeros(x.shape)
            direction[index] = direction[index[::-1] if is_symmetric else index] = 1
            yield index, direction


class Problem:
    """One operation on one distribution, with a point or with a second distribution."""

    def __init__(self, operation, fields, point=None, q=None):
        self.operation, self.family = operation, fields["family"]
        self.tree = {"p": fields, "q": q} if q else fields
        self.numbers = leaves(self.tree) | (
            {} if point is None else {"value": np.array(point, float)}
        )

    def _called(self, numbers, build):
        tree = with_leaves(self.tree, numbers)
        if "q" in tree:
            return build(tree["p"]), [build(tree["q"])]
        return build(tree), [numbers["value"]] if "value" in numbers else []

    def exact(self, numbers):
        oracle, arguments = self._called(numbers, oracle_of)
        found = getattr(oracle, self.operation)(*arguments)
        return None if found is None else np.asarray(found, object)

    def derivative(self, numbers, path, index, direction):
        x = np.asarray(numbers[path], object)
        step = _STEP * (1 if path.endswith("logits") else abs(x[index])) or _STEP**3
        ahead = self.exact(
            numbers | {path: (x + step * direction.astype(object))[()] if x.ndim else x[()] + step}
        )
        return (ahead - self.exact(numbers)) / step

    def _moves(self, numbers, skipped):
        for path, x in self.numbers.items():
            if path not in skipped and not path.endswith(FIXED):
                yield from ((path, *move) for move in directions(path, x, self.family))

    def check(self, digits=_DIGITS):
        """Returns whether the oracle has a finite answer, and so whether anything was checked."""
        # A copula's oracle searches for its scores, and cancels little.
        with mp.workdps(80 if self.family == "copula" else digits):
            return self._checked()

    def _checked(self):
        numbers = {k: np.vectorize(mp.mpf, otypes=[object])(x)[()] for k, x in self.numbers.items()}
        want = self.exact(numbers)
        if want is None or not np.isfinite(want.astype(float)).all():
            return False
        distribution, arguments = self._called(self.numbers, from_dict)
        cotangent = np.random.default_rng(0).uniform(0.5, 2, want.shape)
        got, gradient = distribution.gradient(self.operation, *arguments, cotangent=cotangent)
        moves = list(self._moves(numbers, self.numbers.keys() - gradient.keys()))
        derivatives = [self.derivative(numbers, *move) for move in moves]
        ulps = [np.spacing(abs(self.numbers[path][index])) for path, index, _ in moves]
        movement = sum(abs(x) * ulp for x, ulp in zip(derivatives, ulps, strict=True))
        allowed = VALUE_RTOL * abs(want) + ULPS * movement + ATOL
        assert np.all(abs(got - want) <= allowed), (got, want.astype(float))

        for (path, index, direction), derivative in zip(moves, derivatives, strict=True):
            want, got = np.sum(cotangent * derivative), np.sum(gradient[path], where=direction > 0)
            allowed = GRADIENT_RTOL * np.sum(cotangent * abs(derivative)) + ATOL
            for (moved, _, way), ulp in zip(moves, ulps, strict=True):
                if got == float(want) or abs(got - want) <= allowed:
                    break
                shifted = numbers | {
                    moved: numbers[moved] + np.asarray(ulp * way).astype(object)[()]
                }
                change = self.derivative(shifted, path, index, direction) - derivative
                allowed += ULPS * np.sum(cotangent * abs(change))
            assert got == float(want) or abs(got - want) <= allowed, (path, index, got, float(want))
        for path, found in gradient.items():
            assert np.shape(found) == self.numbers[path].shape
            if path.endswith(_SYMMETRIC):
                assert np.array_equal(found, found.T)
            assert not path.endswith("scale_tril") or not np.triu(found, 1).any()
        return True
