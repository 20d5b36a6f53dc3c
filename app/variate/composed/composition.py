"""The base of the composed distributions that users hold."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, TypeVar

from variate.composed.base import Composed
from variate.composed.transforms import Transform
from variate.core.batch import Batch
from variate.core.formulas import Parametric
from variate.core.univariate import Univariate
from variate.distribution import Distribution
from variate.immutable import Immutable
from variate.runtime.errors import InvalidInput
from variate.runtime.tensors import Tensor

ComposedType = TypeVar("ComposedType", bound=type[Composed])


class Composition(Distribution):
    """A distribution whose arguments include other distributions."""

    formulas: ClassVar[type[Composed]]
    # Where the composition has its mass, in words.
    support_text: ClassVar[str]
    # The fields of one such distribution in a request.
    example: ClassVar[Mapping[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.family, cls.parameters = cls.declaration.name, cls.declaration.parameters

    @classmethod
    def implemented_by(cls, formulas: ComposedType) -> ComposedType:
        """The decorator for the class that has this composition's formulas."""
        cls.formulas, formulas.declaration = formulas, cls.declaration
        return formulas

    def _batch_of(self, arguments: Mapping[str, Any], validate_args: bool | None) -> Batch[Any]:
        leaves = dict(_leaves(arguments, ""))
        inner = {at: x.batch for at, x in leaves.items() if isinstance(x, Distribution)}
        parts: dict[str, Parametric] = {at: batch.formulas for at, batch in inner.items()}
        parts |= {at: x.map for at, x in leaves.items() if isinstance(x, Transform)}
        inputs = {at + name: x for at, part in parts.items() for name, x in part.block.items()}
        inputs |= {at[:-1]: x for at, x in leaves.items() if isinstance(x, Tensor)}
        if validate_args is None:
            validate_args = all(batch.validate_args for batch in inner.values())

        formulas = self.formulas(parts, inputs)
        batch = Batch(formulas, formulas.own_rules(), bool(validate_args))
        inherited = [rule.under(at) for at, part in inner.items() for rule in part.unchecked]
        batch.unchecked = [*inherited, *batch.check(list(formulas.joint_rules()), inputs)]
        return batch


def require_univariate(part: object, *path: str | int) -> None:
    if not isinstance(part, Distribution):
        raise InvalidInput(path, "must be a distribution")
    if not isinstance(part.batch.formulas, Univariate):
        raise InvalidInput(path, "must be a distribution of one number")


def _leaves(node: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Each distribution, transform and tensor in `node`, with its path and a final dot."""
    if isinstance(node, Immutable | Tensor):
        yield prefix, node
        return
    fields = node._asdict() if hasattr(node, "_asdict") else node
    for key, child in fields.items() if isinstance(fields, dict) else enumerate(fields):
        yield from _leaves(child, f"{prefix}{key}.")
