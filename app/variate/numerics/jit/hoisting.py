"""Finds the work on parameters alone, which a loop need not repeat while they stay the same."""

from collections.abc import Container

from variate.numerics.jit.program import Program
from variate.numerics.jit.trace import Symbol, Trace

# Fewer instructions than this are as quick to repeat as to fetch from memory.
_FEWEST_HOISTED = 16


def hoisted(program: Program) -> tuple[Program, int]:
    """The program with the steps that depend only on its steady inputs first, and their count."""
    if not program.steady_inputs:
        return program, 0
    steady = _steady_steps(program, range(program.steady_inputs))
    work = [program.steps[x] for x in steady if program.steps[x].operands]
    if len(work) < _FEWEST_HOISTED and not any(step.is_call for step in work):
        return program, 0
    order = [*steady, *(x for x in range(len(program.steps)) if x not in steady)]
    places = {old: new for new, old in enumerate(order)}
    steps = tuple(
        step._replace(operands=tuple(places[x] for x in step.operands))
        for step in map(program.steps.__getitem__, order)
    )
    return program._replace(steps=steps, results=tuple(places[x] for x in program.results)), len(
        steady
    )


def in_two_stages(program: Program, steady_inputs: Container[int]) -> tuple[Program, Program]:
    """A program of the steady inputs alone, and one of the other inputs and then of its results."""
    steps, steady = program.steps, _steady_steps(program, steady_inputs) if steady_inputs else {}
    used = {x for at, step in enumerate(steps) if at not in steady for x in step.operands}
    used.update(program.results)
    passed = [x for x in steady if x in used and steps[x].operation != "literal"]
    first, second = Trace(), Trace()
    early: dict[int, Symbol] = {}
    late: dict[int, Symbol] = {}

    def copy(position: int, trace: Trace, done: dict[int, Symbol]) -> None:
        step = steps[position]
        moved = step._replace(operands=tuple(done[x].position for x in step.operands))
        done[position] = trace.input() if step.operation == "input" else trace.record(moved)

    for position in steady:
        copy(position, first, early)
    for position, step in enumerate(steps):
        if step.operation == "literal" or (step.operation == "input" and position not in steady):
            copy(position, second, late)
    # Only doubles pass between the stages.
    for position in passed:
        late[position] = second.input() != 0 if steps[position].kind == "i1" else second.input()
    for position in range(len(steps)):
        if position not in steady and position not in late:
            copy(position, second, late)
    results = [early[x] * 1.0 if steps[x].kind == "i1" else early[x] for x in passed]
    return first.program(results), second.program([late[x] for x in program.results])


def _steady_steps(program: Program, steady_inputs: Container[int]) -> dict[int, None]:
    """The positions of the steps that depend on no other input, in order."""
    steady: dict[int, None] = {}
    for position, step in enumerate(program.steps):
        varies = step.operation == "input" and step.number not in steady_inputs
        if not varies and all(x in steady for x in step.operands):
            steady[position] = None
    return steady
