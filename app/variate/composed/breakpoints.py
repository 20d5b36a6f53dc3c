"""Where integrals and sums over a composition are split."""

from collections.abc import Sequence
from functools import reduce
from math import inf

import numpy as np

from variate.algorithms.integration.density import Restricted, rounding_at
from variate.composed.chains import are_affine, are_decreasing, forward, inverse, log_jacobian
from variate.composed.monotone import Map
from variate.composed.pieces import Piece, Pieces, swap_where
from variate.composed.shifted import difference, ends_of, image_of
from variate.core.support import Breakpoints, Centre, Lattice, Point, Span
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp


def breakpoints_of(pieces: Pieces, plain: Pieces) -> Breakpoints:
    """`plain` are the same pieces without derivatives."""
    ends = [end for piece in pieces for end in ends_of(piece)]
    if plain[0].family.discrete:
        centres = [_mapped(piece, piece.family.bulk()) for piece in plain]
        irregular = [
            Span(Point(x.lower), Point(x.upper)) for x in plain if x.family.irregular_count()
        ]
        lattices = list(map(_lattice_of, plain))
        return Breakpoints(centres, ends, lattices=lattices, irregular=irregular)
    centres, roundings = [], []
    for piece in plain:
        base = Restricted.of(piece.family, piece.first, piece.last)
        bulk = Centre(base.typical, base.width)
        others = *base.breakpoints.centres[1:], *knees_of(piece.transforms)
        centres += [_mapped(piece, centre) for centre in (bulk, *others)]
        # Each transform rounds the anchors, and a normalising constant far in a tail is huge.
        stages = (
            piece._replace(transforms=piece.transforms[:n]) for n in range(len(piece.transforms))
        )
        noise = [2.0**-50 * abs(piece.log_factor), *(rounding_at(_mapped(x, bulk)) for x in stages)]
        roundings.append(where(piece.weight > 0, reduce(np.fmax, noise), 0.0))
    errors = [error for piece in plain for error in _end_errors(piece)]
    return Breakpoints(centres, ends, reduce(np.fmax, roundings), end_errors=errors)


def knees_of(transforms: Sequence[Map]) -> list[Centre]:
    """The values of the family's own variable at which a transform turns."""
    knees = []
    for count, step in enumerate(transforms):
        earlier = [each.detached() for each in transforms[:count]]
        # After a non-affine transform, 0 may be only a limit of the values that reach this one.
        for y in ((0.0,) if are_affine(earlier) else (0.0, 1.0)) if step.has_knee else ():
            x = inverse(earlier, np.float64(y))
            knees.append(Centre(Point(x), exp(np.float64(0) - log_jacobian(earlier, x))))
    return knees


def _mapped(piece: Piece, centre: Centre) -> Centre:
    """The image of a centre. One that is cut off is moved to infinity, where it splits nothing."""
    x, width = centre
    first, last = piece.base_ends()
    is_kept = (x.minus(Point(first)) >= 0) & (x.minus(Point(last)) <= 0)
    if piece.transforms:
        sides = (Point(x.anchor, x.offset + step) for step in (-width, width))
        widths = [abs(difference(piece.transforms, side, x)) for side in sides]
        width = np.fmin(*(where(each > 0, each, inf) for each in widths))
        x = image_of(piece.transforms, x, compensated=True)
    return Centre(Point(where(is_kept, x.anchor, inf), where(is_kept, x.offset, 0.0)), width)


def _end_errors(piece: Piece) -> list[Array]:
    """What rounding took off each end. A large `loc` makes that a share of the piece's width."""
    sources = swap_where(are_decreasing(piece.transforms), *piece.base_ends())
    images = (image_of(piece.transforms, Point(np.float64(0), x)) for x in sources)
    errors = (y.minus(end) for y, end in zip(images, ends_of(piece), strict=True))
    return [where(np.isfinite(error), error, 0.0) for error in errors]


def _lattice_of(piece: Piece) -> Lattice:
    step: Array = np.float64(1)
    for transform in piece.transforms:
        step = abs(primal(transform.change(0.0, step)))
    return Lattice(forward(piece.transforms, np.float64(0)), step)
