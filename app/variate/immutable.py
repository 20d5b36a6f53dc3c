"""The base of the objects that users build from arguments: distributions and transforms."""

import json
import math
from abc import ABC
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from variate.core.declaration import Declaration, Parameter
from variate.runtime.tensors import Dense, Doubles

_INTERNAL = ("map", "_arguments", "_validates")


class Immutable(ABC):
    """An object that keeps its arguments and never changes. It pickles and converts to JSON."""

    declaration: ClassVar[Declaration]
    parameters: ClassVar[Mapping[str, Parameter]]
    # The field of its JSON form that holds the name of its kind.
    _name_field: ClassVar[str]

    # By name: tensors, other such objects, and tuples of those.
    _arguments: Mapping[str, Any]

    def __setattr__(self, name: str, value: object) -> None:
        self._refuse_change(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._refuse_change(name)
        super().__delattr__(name)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={self.parameter(name)!s}" for name in self._arguments)
        return f"{type(self).__name__}({arguments})"

    @classmethod
    def summary(cls) -> str:
        """What this kind of object is, in one line."""
        return (cls.__doc__ or "").partition("\n")[0]

    def parameter(self, name: str) -> Doubles:
        """A parameter by its name, as a read-only array."""
        return read_only(self._arguments[name])

    def replaced(self, inputs: Mapping[str, Any]) -> Self:
        """The same object with other numbers for some inputs, named by path as in a gradient."""
        return type(self)(**_replaced(self._arguments, inputs, ""))

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the service takes for this object. `variate.from_dict` reads it back."""
        fields = {name: _as_json(argument) for name, argument in self._arguments.items()}
        for name, partner in self.declaration.partners.items():
            if fields.get(name, 0) is None and partner in fields:
                # Beside its partner, a bare null reads as left out and not as missing. Every
                # element is missing, so only the partner's shape has to be kept.
                shape = self._arguments[partner].values.shape
                fields[name] = np.full(shape, None).tolist()
                if not shape:
                    del fields[partner]
        return {self._name_field: self.declaration.name, **fields}

    def _refuse_change(self, name: str) -> None:
        # A user's subclass may keep attributes of its own.
        is_built_in = type(self).__module__.startswith("variate.")
        if is_built_in or hasattr(type(self), name) or name in _INTERNAL:
            raise AttributeError(f"This {type(self).__name__} is immutable: make a new one")


def declared_parameters(cls: type) -> dict[str, Parameter]:
    return {name: p for name, p in vars(cls).items() if isinstance(p, Parameter)}


def read_only(tensor: Dense) -> Doubles:
    """The tensor's numbers, in a form through which they cannot be changed."""

    def view(array: Any) -> Any:
        return np.broadcast_to(array, array.shape)

    missing = None if tensor.missing is None else view(tensor.missing)
    return Dense(view(tensor.values), missing, len(tensor.event_shape)).to_numpy()


def _replaced(node: Any, inputs: Mapping[str, Any], prefix: str) -> Any:
    if isinstance(node, Immutable):
        return node.replaced(
            {k.removeprefix(prefix): x for k, x in inputs.items() if k.startswith(prefix)}
        )
    if isinstance(node, Mapping):
        return {name: _replaced(x, inputs, f"{prefix}{name}.") for name, x in node.items()}
    if hasattr(node, "_asdict"):
        return type(node)(**_replaced(node._asdict(), inputs, prefix))
    if isinstance(node, list | tuple):
        return [_replaced(x, inputs, f"{prefix}{number}.") for number, x in enumerate(node)]
    return inputs.get(prefix[:-1], node)


def _as_json(argument: Any) -> Any:
    if isinstance(argument, Immutable):
        return argument.to_dict()
    if isinstance(argument, Dense):
        return _spelled(argument.to_numpy().tolist())
    if hasattr(argument, "_asdict"):
        return {name: _as_json(part) for name, part in argument._asdict().items()}
    return [_as_json(part) for part in argument]


def _spelled(numbers: Any) -> Any:
    """Nested lists, with infinities and NaN spelled as the service's strings."""
    if isinstance(numbers, list):
        return [_spelled(item) for item in numbers]
    return numbers if numbers is None or math.isfinite(numbers) else json.dumps(numbers)
