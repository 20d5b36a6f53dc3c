"""The form in which a traced formula is handed to the compilers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

Kind = Literal["double", "i64", "i1"]


class Step(NamedTuple):
    """One operation on the results of earlier steps, which it names by their positions.

    The operation is the name of an instruction, a ufunc or a routine. A routine's step has no value
    of its own: an "output" step follows it for each result that is used.
    """

    operation: "str | np.ufunc | Routine"
    kind: Kind
    operands: tuple[int, ...] = ()
    # Which input, scalar or output this is, or the bits of a literal.
    number: int = 0

    @property
    def is_call(self) -> bool:
        return not isinstance(self.operation, str)


class Program(NamedTuple):
    """What a formula does. One program serves all values of its scalars.

    The first `steady_inputs` are often one number repeated. That is a hint, and changes no result.
    """

    steps: tuple[Step, ...]
    results: tuple[int, ...]
    steady_inputs: int = 0

    def input_kinds(self) -> list[Kind]:
        return [step.kind for step in self.steps if step.operation == "input"]

    def result_kinds(self) -> list[Kind]:
        return [self.steps[position].kind for position in self.results]

    def routines(self) -> Iterator["Routine"]:
        """All that it calls, at any depth, each after those that it calls itself."""
        for step in self.steps:
            if isinstance(step.operation, Routine):
                yield from step.operation.program.routines()
                yield step.operation


@dataclass(frozen=True)
class Routine:
    """A program that another calls: a subroutine, or with a `limit` the body of a loop.

    The first result of a loop's body says whether the element is done. The last `carried` results
    replace as many first inputs for the next round. An element's outputs are the other results, as
    its last round left them.

    A `writer` gives the assembly of a routine that is neither, from the routine and a width.
    """

    program: Program
    limit: int = 0
    carried: int = 0
    writer: "Callable[[Routine, int], str] | None" = None
    _hash: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        # A tuple does not remember its hash, and this one may have thousands of steps.
        object.__setattr__(self, "_hash", hash((self.program, self.limit, self.carried)))

    def __hash__(self) -> int:
        return self._hash

    @property
    def outputs(self) -> tuple[int, ...]:
        return self.program.results[: len(self.program.results) - self.carried]

    @property
    def next_state(self) -> tuple[int, ...]:
        return self.program.results[len(self.outputs) :]

    def output_kinds(self) -> list[Kind]:
        return self.program.result_kinds()[: len(self.outputs)]


def signature(program: Program) -> tuple[str, str]:
    """NumPy's type characters for the program's inputs, and for its results."""
    inputs, results = program.input_kinds(), program.result_kinds()
    return "d" * len(inputs), "".join("?" if kind == "i1" else "d" for kind in results)


def uses_scalars(program: Program) -> bool:
    return any(step.operation == "scalar" for step in program.steps)
