"""Variate's distributions on PyTorch tensors, with gradients through autograd.

Every distribution and transform of `variate` has a class of the same name and arguments here. This
module needs PyTorch, and nothing else in the package imports it.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, ClassVar

import numpy as np
import torch

from variate.algorithms.sample import SEED_LIMIT
from variate.composed.mixture import Component
from variate.core.support import Support
from variate.families.multivariate import categorical
from variate.immutable import Immutable
from variate.registry import DISTRIBUTIONS, TRANSFORMS

# Tensors by the paths that gradients name them by.
_Tensors = dict[str, torch.Tensor]


class _Part:
    """Keeps the arguments of one of the library's classes, and makes an instance on request."""

    kind: ClassVar[type[Immutable]]
    __signature__: ClassVar[inspect.Signature]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.arguments = self.__signature__.bind(*args, **kwargs).arguments

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("arguments", ()):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return self.arguments[name]

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={x!r}" for name, x in self.arguments.items())
        return f"{type(self).__name__}({arguments})"

    def to_variate(self) -> Any:
        """The library's object, with the numbers that the tensors have now."""
        return _converted(self, "", {})


class Transform(_Part):
    """A transform whose parameters may be tensors."""


def _statistic(name: str) -> Any:
    return property(lambda self: self.compute(name), doc=f"The {name}, as a tensor.")


def _of_value(name: str) -> Callable[["Distribution", Any], torch.Tensor]:
    def method(self: "Distribution", value: Any) -> torch.Tensor:
        return self.compute(name, value=value)

    method.__name__ = name
    return method


class Distribution(_Part, torch.distributions.Distribution):  # type: ignore[misc]
    """A distribution whose parameters may be tensors. Each call reads them afresh.

    Arithmetic is float64. A result has the widest float type and the device of its tensors.
    """

    arg_constraints: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        _Part.__init__(self, *args, **kwargs)
        plain = self.to_variate()
        self.has_rsample = not plain.discrete
        shapes = torch.Size(plain.batch_shape), torch.Size(plain.event_shape)
        torch.distributions.Distribution.__init__(self, *shapes, validate_args=False)

    mean = _statistic("mean")
    variance = _statistic("variance")
    stddev = _statistic("stddev")
    covariance = _statistic("covariance")
    mode = _statistic("mode")
    median = _statistic("median")
    log_prob = _of_value("log_prob")
    prob = _of_value("prob")
    cdf = _of_value("cdf")
    sf = _of_value("sf")
    log_cdf = _of_value("log_cdf")
    log_sf = _of_value("log_sf")
    icdf = _of_value("icdf")
    isf = _of_value("isf")

    def __getattr__(self, name: str) -> Any:
        """As in PyTorch, `probs` and `logits` are there whichever of them was given."""
        arguments = vars(self).get("arguments", {})
        other = {"probs": "logits", "logits": "probs"}.get(name, "")
        if arguments.get(name) is not None or arguments.get(other) is None:
            return super().__getattr__(name)
        given = torch.as_tensor(_stacked(arguments[other]))
        given = given if given.is_floating_point() else given.to(torch.get_default_dtype())
        if not self.kind.parameters[name].event_rank:
            return given.sigmoid() if name == "probs" else given.logit()
        return given.softmax(-1) if name == "probs" else (given / given.sum(-1, True)).log()

    def entropy(self) -> torch.Tensor:
        return self.compute("entropy")

    def kl_divergence(self, q: "Distribution") -> torch.Tensor:
        return kl_divergence(self, q)

    def rsample(self, sample_shape: int | Sequence[int] = (), **options: Any) -> torch.Tensor:
        """Reparameterised draws, with the library's options. By default PyTorch picks the seed."""
        if options.get("seed") is None:
            options["seed"] = int(torch.randint(SEED_LIMIT, (), device="cpu"))
        tensors: _Tensors = {}
        plain = _converted(self, "", tensors)
        support = None if plain.discrete else lambda: plain.support
        return _differentiable(plain, "sample", (sample_shape,), options, tensors, support)

    def sample(self, sample_shape: int | Sequence[int] = (), **options: Any) -> torch.Tensor:
        """The draws of `rsample`, without gradients."""
        with torch.no_grad():
            draws = self.rsample(sample_shape, **options)
        # As in PyTorch, classes come as integers, which can index a tensor.
        return draws.long() if self.kind is categorical.Categorical else draws

    def compute(self, operation: str, **arguments: Any) -> torch.Tensor:
        """Any operation of the library that has a gradient and takes only tensors."""
        tensors: _Tensors = {}
        plain = _converted(self, "", tensors)
        named = {name: _converted(x, f"{name}.", tensors) for name, x in arguments.items()}
        return _differentiable(plain, operation, (), named, tensors)


@torch.distributions.register_kl(Distribution, Distribution)  # type: ignore[untyped-decorator]
def kl_divergence(p: Distribution, q: Distribution) -> torch.Tensor:
    """KL(p ‖ q) in nats. `torch.distributions.kl_divergence` calls this too."""
    tensors: _Tensors = {}
    first, second = _converted(p, "p.", tensors), _converted(q, "q.", tensors)
    return _differentiable(first, "kl_divergence", (second,), {}, tensors)


class _Operation(torch.autograd.Function):  # type: ignore[misc]
    """`run(wrt, cotangent)` is the library's `gradient`, and `paths` names the `tensors`.

    With `support`, rounding to a narrower type keeps the result inside what that returns.
    """

    @staticmethod
    def forward(
        context: Any,
        run: Callable[..., Any],
        support: Callable[[], Support] | None,
        paths: list[str],
        *tensors: torch.Tensor,
    ) -> torch.Tensor:
        context.run, context.paths = run, paths
        # The library may borrow their memory. Saving them makes PyTorch refuse a later change.
        context.save_for_backward(*tensors)
        floats = [x.dtype for x in tensors if x.is_floating_point()]
        dtype = reduce(torch.promote_types, floats) if floats else torch.get_default_dtype()
        # As in PyTorch, a number on the CPU goes with tensors on any device.
        device = next((x.device for x in tensors if not x.is_cpu), "cpu")
        result = _as_torch(run(wrt=()).result, torch.float64, "cpu")
        if support and dtype != torch.float64:
            result = _rounded_inside(result, support(), dtype)
        return result.to(device, dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, cotangent: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs = zip(
            context.paths, context.saved_tensors, context.needs_input_grad[3:], strict=True
        )
        wanted = {path: x for path, x, is_wanted in inputs if is_wanted}
        found = context.run(wrt=list(wanted), cotangent=_as_numpy(cotangent)).gradient
        gradients = {
            path: _as_torch(found[path], x.dtype, x.device).reshape(x.shape)
            for path, x in wanted.items()
        }
        return None, None, None, *map(gradients.get, context.paths)


def _differentiable(
    plain: Any,
    operation: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    tensors: _Tensors,
    support: Callable[[], Support] | None = None,
) -> torch.Tensor:
    def run(**options: Any) -> Any:
        return plain.gradient(operation, *args, **kwargs, **options)

    return _Operation.apply(run, support, list(tensors), *tensors.values())


def _rounded_inside(draws: torch.Tensor, support: Support, dtype: torch.dtype) -> torch.Tensor:
    """On an end of the support, the `log_prob` of a draw could be infinite."""
    rounded, tiny = draws.to(dtype), torch.finfo(dtype).tiny
    for ends, inward in ((support.lower, 1), (support.upper, -1)):
        if not np.isfinite(ends).any():
            continue
        end = torch.tensor(np.asarray(ends))
        near = end.to(dtype)
        beyond = near.nextafter(near.new_tensor(inward * torch.inf))
        near = torch.where(inward * (near - end) > 0, near, beyond)
        # The derivative of the logarithm of a subnormal number overflows.
        near = torch.where(end == 0, inward * tiny, near)
        is_inside = end.isfinite() & (inward * (draws - end) > 0)
        rounded = torch.where(is_inside & (inward * (rounded - near) < 0), near, rounded)
    return rounded


def _converted(node: Any, prefix: str, tensors: _Tensors) -> Any:
    """An argument as the library takes it. Its tensors are added to `tensors`."""
    if isinstance(node, _Part):
        arguments = dict(node.arguments)
        if "components" in arguments:
            arguments["components"] = [Component(*pair) for pair in arguments["components"]]
        return node.kind(**_fields(arguments, prefix, tensors))
    if isinstance(node, Component):
        return Component(**_fields(node._asdict(), prefix, tensors))
    if isinstance(node, (list, tuple)):
        if any(isinstance(item, (_Part, Component)) for item in node):
            return list(_fields(dict(enumerate(node)), prefix, tensors).values())
        node = _stacked(node)
    if isinstance(node, torch.Tensor):
        tensors[prefix.removesuffix(".")] = node
        return _as_numpy(node)
    return node


def _fields(fields: Mapping[Any, Any], prefix: str, tensors: _Tensors) -> dict[Any, Any]:
    return {key: _converted(x, f"{prefix}{key}.", tensors) for key, x in fields.items()}


def _stacked(items: Any) -> Any:
    """A nested list that has tensors in it as one tensor, so that gradients reach them."""
    if not isinstance(items, (list, tuple)):
        return items
    rows = [_stacked(item) for item in items]
    if (model := next((x for x in rows if isinstance(x, torch.Tensor)), None)) is None:
        return items
    dtype = model.dtype if model.is_floating_point() else torch.get_default_dtype()
    return torch.stack(
        [x if isinstance(x, torch.Tensor) else model.new_tensor(x, dtype=dtype) for x in rows]
    )


def _as_numpy(tensor: torch.Tensor) -> Any:
    return tensor.detach().to("cpu", torch.float64).numpy(force=True)


def _as_torch(numbers: Any, dtype: torch.dtype, device: Any) -> torch.Tensor:
    # A missing element is NaN beneath its mask.
    return torch.from_numpy(np.asarray(numbers)).to(device, dtype)


def _adapter(kind: type[Immutable], base: type[_Part]) -> type[_Part]:
    members = {"kind": kind, "__signature__": inspect.signature(kind), "__doc__": kind.summary()}
    return type(kind.__name__, (base,), members | {"__module__": __name__})


_ADAPTERS = {
    kind.__name__: _adapter(kind, base)
    for base, kinds in ((Distribution, DISTRIBUTIONS), (Transform, TRANSFORMS))
    for kind in kinds.values()
}
globals().update(_ADAPTERS)


def __getattr__(name: str) -> Any:
    """Tells type checkers that there are more names than they can see."""
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
