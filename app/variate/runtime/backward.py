"""The backward pass: a result, and the gradient of sum(cotangent · result) in each input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.multivariate.reverse import sum_to
from variate.numerics.multivariate.rowwise import copy_vectors
from variate.runtime.events import EventJob
from variate.runtime.job import Job
from variate.runtime.parts import part_of
from variate.runtime.pool import parallel_map, threads
from variate.runtime.tensors import Dense, Doubles, Flags, over_events
from variate.runtime.tiles import Shape, Tile


@dataclass
class Backward:
    """Sums the derivatives of a job, which has weighted them, to the shape of each input in `wrt`.

    As in a masked array's sum, a missing result is left out, and a gradient is missing only if all
    its results are. The tiles are added in order, so the bits do not depend on the threads.
    """

    job: Job
    wrt: Sequence[str]
    # A shape to sum a scalar result to. Such a sum is missing if any of its terms is.
    summed_shape: Shape | None = None

    @property
    def numbers(self) -> int:
        """How many numbers all the outputs have."""
        inputs = [self.job.inputs[name] for name in self.wrt]
        result = self.job.size * math.prod(self.job.event_shape(self.job.outputs[0]))
        return result + sum(x.size * math.prod(x.event_shape) for x in inputs)

    def run(self) -> dict[str, Dense]:
        """The result and then each gradient, under the names of the job's outputs."""
        job, inputs = self.job, [self.job.inputs[name] for name in self.wrt]
        shapes = [self.summed_shape or job.shape, *(x.shape for x in inputs)]
        events = [job.event_shape(job.outputs[0]), *(x.event_shape for x in inputs)]
        # A total that has one term is written whole, and needs no zeros first.
        totals = [
            (np.empty if math.prod(shape) == job.size else np.zeros)(shape + event)
            for shape, event in zip(shapes, events, strict=True)
        ]
        # How many of each sum's terms are missing.
        gaps: list[Doubles] = []

        @np.errstate(all="ignore")
        def work(tile: Tile) -> tuple[dict[int, Array], Mask | None]:
            """Writes the sums that no other tile has terms of, and returns the others' terms."""
            if self.summed_shape:
                target = np.empty(tile.size)
            else:
                target = totals[0].reshape(job.size, *events[0])[tile.start : tile.stop]
            found, missing = self._on_tile(tile, target)
            sums = dict(enumerate(found, 1))
            if self.summed_shape:
                sums[0] = sum_to(target.reshape(tile.extent), part_of(tile, shapes[0]).extent)
            shared = {}
            for number, terms in sums.items():
                if math.prod(shapes[number]) == job.size:
                    copy_vectors(terms, _on(tile, totals[number], shapes[number]))
                else:
                    shared[number] = terms
            return shared, missing

        waiting = job.tiles()
        while some := list(islice(waiting, 8 * threads())):
            for tile, (shared, missing) in zip(some, parallel_map(work, some), strict=True):
                for number, terms in shared.items():
                    _add(_on(tile, totals[number], shapes[number]), terms)
                if missing is not None:
                    gaps = gaps or [np.zeros(shape) for shape in shapes]
                    flags = np.broadcast_to(missing, tile.size).reshape(tile.extent)
                    for gap in gaps:
                        _add(view := _on(tile, gap, gap.shape), sum_to(flags, view.shape))

        masks: list[Flags | None] = [None] * len(totals)
        for number, gap in enumerate(gaps):
            mask = np.asarray(gap == job.size // gap.size if number else gap > 0)
            np.copyto(totals[number], np.nan, where=over_events(mask, events[number]))
            masks[number] = mask if mask.any() else None
        return dict(zip(job.outputs, map(Dense, totals, masks, map(len, events)), strict=True))

    def _on_tile(self, tile: Tile, target: Doubles) -> tuple[list[Array], Mask | None]:
        if isinstance(self.job, EventJob):
            return self.job.pull_back(tile, target)
        terms = np.empty((len(self.wrt), tile.size))
        if (missing := self.job.compute(tile, [target, *terms])) is not None:
            np.copyto(terms, 0.0, where=missing)
        shapes = (part_of(tile, self.job.inputs[name].shape).extent for name in self.wrt)
        return list(map(sum_to, terms.reshape(len(terms), *tile.extent), shapes)), missing


def _on(tile: Tile, total: Doubles, shape: Shape) -> Doubles:
    """The part of a sum of this batch shape to which a tile adds."""
    index: Any = (*part_of(tile, shape).box, ...)
    part: Doubles = total[index]
    return part


@np.errstate(all="ignore")
def _add(total: Doubles, terms: Array) -> None:
    total += terms
