"""The built-in kinds of distribution and transform, by their names in a request.

Nothing registers itself, so a user's subclass never replaces one of these.
"""

from collections.abc import Mapping

from variate import families
from variate.composed import event_mixture, event_transformed  # noqa: F401 (they register formulas)
from variate.composed.composition import Composition
from variate.composed.copula import Copula
from variate.composed.independent import Independent
from variate.composed.mixture import Mixture
from variate.composed.stick_breaking import StickBreaking
from variate.composed.transformed import Transformed
from variate.composed.transforms import Affine, Exp, Power, Sigmoid, Softplus, Tanh, Transform
from variate.composed.truncated import Truncated
from variate.core.hints import family_hint
from variate.distribution import Distribution
from variate.families import multivariate
from variate.families.bases.multivariate import MultivariateFamily
from variate.family import Family
from variate.immutable import Immutable
from variate.runtime.errors import shortened

FAMILIES: dict[str, type[Family]] = {
    family.family: family for family in (getattr(families, name) for name in families.__all__)
}
# Those whose outcomes or parameters are vectors or matrices.
MULTIVARIATE_FAMILIES: dict[str, type[MultivariateFamily]] = {
    kind.family: kind for kind in (getattr(multivariate, name) for name in multivariate.__all__)
}
COMPOSITIONS: dict[str, type[Composition]] = {
    kind.family: kind for kind in (Copula, Independent, Mixture, Transformed, Truncated)
}
TRANSFORMS: dict[str, type[Transform]] = {
    kind.declaration.name: kind
    for kind in (Affine, Exp, Power, Sigmoid, Tanh, Softplus, StickBreaking)
}
DISTRIBUTIONS: dict[str, type[Distribution]] = {**FAMILIES, **MULTIVARIATE_FAMILIES, **COMPOSITIONS}
_NAMES_OF_CLASSES = {kind.__name__: name for name, kind in DISTRIBUTIONS.items()}


def family_name(name: str) -> str:
    """The snake_case name for a family's class name. Any other name is left as it is."""
    return _NAMES_OF_CLASSES.get(name, name)


def unknown_name(name: object, what: str, known: Mapping[str, type[Immutable]]) -> str:
    """The message for a `name` that is not among the known ones. `what` is "a family", say."""
    if not isinstance(name, str):
        return f"must be the name of {what}"
    hint = family_hint(name, [kind.declaration for kind in known.values()])
    return f"is {shortened(name)!r}, which is not {what}: {hint}"
