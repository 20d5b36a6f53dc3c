"""Finds the runs of steps that a vector can skip when none of its elements needs them.

A program has no branches, only selections. The conditions under which a step matters are
recovered here, from the selections that its result flows into.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from variate.numerics.jit.program import Program

# The position of a mask, and the value that it must have.
Condition = tuple[int, bool]
Guard = frozenset[Condition]

# Fewer instructions than this are quicker to run than to test for.
_FEWEST_SKIPPED = 16


class Run(NamedTuple):
    """Consecutive steps whose results matter only to the elements that meet every condition."""

    positions: list[int]
    conditions: list[Condition]


def runs(program: Program, split: int = 0) -> Iterator[Run]:
    """All steps but the inputs and the literals. A call and its outputs are in one run.

    No run has steps on both sides of the position `split`.
    """
    steps, guards = program.steps, _guards(program)
    for position, step in enumerate(steps):
        if step.operation == "output":
            guards[position] = guards[step.operands[0]]
    computed = (at for at, step in enumerate(steps) if step.operation not in ("literal", "input"))
    for (guard, _), group in groupby(computed, lambda at: (guards[at], at < split)):
        positions = list(group)
        is_long = len(positions) >= _FEWEST_SKIPPED or any(steps[at].is_call for at in positions)
        yield Run(positions, sorted(guard) if is_long else [])


def _guards(program: Program) -> dict[int, Guard]:
    """For each step, the conditions that all of its uses share, on masks that precede it."""
    guards: dict[int, Guard] = dict.fromkeys(program.results, frozenset())
    for position, step in reversed(list(enumerate(program.steps))):
        own = guards[position] = frozenset(x for x in guards.get(position, ()) if x[0] < position)
        for place, operand in enumerate(step.operands):
            needed = own
            if place and step.operation in ("where", "and") and step.kind != "i64":
                needed |= _conditions(program, step.operands[0], place == 1)
            guards[operand] = guards.get(operand, needed) & needed
    return guards


def _conditions(program: Program, mask: int, truth: bool) -> Guard:
    step = program.steps[mask]
    if step.operation == "not":
        return _conditions(program, step.operands[0], not truth)
    if step.operation == "and" and truth:
        return frozenset().union(*(_conditions(program, x, True) for x in step.operands))
    return frozenset() if step.operation == "literal" else frozenset([(mask, truth)])
