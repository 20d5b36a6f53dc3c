"""Finds the stretches of a program that a vector can skip when none of its elements needs them."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from variate.numerics.jit.trace import Program

# The position of a mask, and the truth that it must have.
Condition = tuple[int, bool]
Guard = frozenset[Condition]

# A shorter stretch is quicker to run than to test for.
_FEWEST_SKIPPED = 16


class Stretch(NamedTuple):
    """Steps in a row whose results matter only to elements that meet every condition."""

    positions: list[int]
    conditions: list[Condition]


def stretches(program: Program) -> Iterator[Stretch]:
    guards = _guards(program)
    computed = (at for at, step in enumerate(program.steps) if step.operation != "literal")
    for guard, run in groupby(computed, guards.__getitem__):
        positions = list(run)
        known = sorted(condition for condition in guard if condition[0] < positions[0])
        yield Stretch(positions, known if len(positions) >= _FEWEST_SKIPPED else [])


def _guards(program: Program) -> dict[int, Guard]:
    """For each step, the conditions that all of its uses share."""
    guards: dict[int, Guard] = dict.fromkeys(program.results, frozenset())
    for position, step in reversed(list(enumerate(program.steps))):
        own = guards.setdefault(position, frozenset())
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
