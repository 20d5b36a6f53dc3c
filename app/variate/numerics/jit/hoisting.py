"""Finds the work on parameters alone, which a loop need not repeat while they stay the same."""

from variate.numerics.jit.program import Program

# Fewer instructions than this are as quick to repeat as to fetch from memory.
_FEWEST_HOISTED = 16


def hoisted(program: Program) -> tuple[Program, int]:
    """The program with the steps that depend only on its steady inputs first, and their count."""
    if not program.steady_inputs:
        return program, 0
    steady: dict[int, None] = {}
    for position, step in enumerate(program.steps):
        varies = step.operation == "input" and step.number >= program.steady_inputs
        if not varies and all(x in steady for x in step.operands):
            steady[position] = None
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
