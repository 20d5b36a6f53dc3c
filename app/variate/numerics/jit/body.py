"""Writes the steps of a program, and the routines that they call, in LLVM's assembly language."""

from collections.abc import Iterator

import numpy as np

from variate.numerics.jit.callouts import callout_assembly
from variate.numerics.jit.guards import Run, runs
from variate.numerics.jit.instructions import INSTRUCTIONS
from variate.numerics.jit.native import pointer, shared_address
from variate.numerics.jit.program import Program, Routine, Step


class Body:
    """The steps of a program on `width` elements. Its names all start with `name`."""

    # The elements whose results are wanted. Calls do no work for the others.
    _active = "splat (i1 1)"

    def __init__(self, program: Program, name: str, width: int, split: int = 0) -> None:
        self._program, self._name, self._width = program, name, width
        self._inputs = [at for at, step in enumerate(program.steps) if step.operation == "input"]
        self._vectors = {"D": self._of("double"), "I": self._of("i64"), "B": self._of("i1")}
        self._runs = list(runs(program, split))
        self._last_use = {x: at for at, step in enumerate(program.steps) for x in step.operands}
        for positions, conditions in self._runs:
            for mask, _ in conditions:
                self._last_use[mask] = max(self._last_use.get(mask, 0), positions[0])
        self._block = f"{name}.body"
        # The functions of the loops that this contains, which belong in the same module.
        self.definitions: list[str] = []

    def _body(self) -> Iterator[str]:
        return self._written(self._runs)

    def _written(self, some: list[Run]) -> Iterator[str]:
        for run in some:
            yield from self._guarded(run) if run.conditions else self._steps(run, self._active)

    def _guarded(self, run: Run) -> Iterator[str]:
        """The steps, if any element needs them. Otherwise their results are 0."""
        label, flags = f"{self._name}.if{run.positions[0]}", self._of("i1")
        needing = self._active
        for n, (mask, truth) in enumerate(run.conditions):
            yield f"%{label}.met{n} = xor {flags} {self._value(mask)}, splat (i1 {int(not truth)})"
            yield f"%{label}.all{n} = and {flags} {needing}, %{label}.met{n}"
            needing = f"%{label}.all{n}"
        yield f"%{label}.any = call i1 @llvm.vector.reduce.or({flags} {needing})"
        yield f"br i1 %{label}.any, label %{label}, label %{label}.done"
        yield f"{label}:"
        yield from self._steps(run, needing, suffix=".if")
        yield f"br label %{label}.done"
        yield f"{label}.done:"
        for at in run.positions:
            if self._last_use.get(at, 0) > run.positions[-1]:
                value, skipped = self._value(at), f"[zeroinitializer, %{self._block}]"
                yield f"{value} = phi {self._type(at)} [{value}.if, %{label}], {skipped}"
        self._block = f"{label}.done"

    def _steps(self, run: Run, active: str, suffix: str = "") -> Iterator[str]:
        names = {at: self._value(at) + suffix for at in run.positions}
        for position, it in names.items():
            step = self._program.steps[position]
            operands = [names.get(x) or self._value(x) for x in step.operands]
            if not isinstance(step.operation, str):
                typed = (
                    f"{self._type(at)} {x}" for at, x in zip(step.operands, operands, strict=True)
                )
                arguments = ", ".join([f"{self._of('i1')} {active}", *typed])
                callee = self._callee(step.operation, position)
                yield f"{it} = call fastcc {self._type(position)} {callee}({arguments})"
            elif step.operation == "output":
                results = self._type(step.operands[0])
                yield f"{it} = extractvalue {results} {operands[0]}, {step.number}"
            elif step.operation == "scalar":
                one, lanes = "<1 x double>", f"{self._of('i32')} zeroinitializer"
                scalars = f"%base{len(self._inputs)}"
                yield f"{it}.at = getelementptr double, ptr {scalars}, i64 {step.number}"
                yield f"{it}.one = load {one}, ptr {it}.at, align 8"
                yield f"{it} = shufflevector {one} {it}.one, {one} poison, {lanes}"
            else:
                template, own = INSTRUCTIONS[step.operation], self._of(step.kind)
                yield f"{it} = " + template.format(*operands, T=own, **self._vectors)

    def _callee(self, operation: np.ufunc | Routine, position: int) -> str:
        """Subroutines and ufuncs are compiled once for all kernels, and called by address."""
        if isinstance(operation, np.ufunc):
            return pointer(shared_address(callout_assembly, operation, self._width))
        if not operation.limit:
            writer = operation.writer or _routine_assembly
            return pointer(shared_address(writer, operation, self._width))
        name = f"{self._name}.loop{position}"
        self.definitions.append(_routine_assembly(operation, self._width, name))
        return f"@{name}"

    def _value(self, position: int) -> str:
        step = self._program.steps[position]
        return _literal(step) if step.operation == "literal" else f"%{self._name}.{position}"

    def _type(self, position: int) -> str:
        step = self._program.steps[position]
        if isinstance(step.operation, Routine):
            return self._results_type(step.operation)
        return self._of(step.kind)

    def _results_type(self, routine: Routine) -> str:
        return "{" + ", ".join(map(self._of, routine.output_kinds())) + "}"

    def _of(self, kind: str) -> str:
        return f"<{self._width} x {kind}>"


class Inlined(Body):
    """A program within a function that is written elsewhere. `active` names its mask of lanes."""

    def __init__(self, program: Program, name: str, width: int, active: str) -> None:
        super().__init__(program, name, width)
        self._last_use.update(dict.fromkeys(program.results, len(program.steps)))
        self._active = active

    def lines(self, inputs: list[str]) -> Iterator[str]:
        yield f"br label %{self._name}.body\n{self._name}.body:"
        for at, x in zip(self._inputs, inputs, strict=True):
            yield f"{self._value(at)} = freeze {self._type(at)} {x}"
        yield from self._body()

    def results(self) -> list[str]:
        return list(map(self._value, self._program.results))


class _Function(Body):
    """A routine, as a function of the mask of active elements and of its inputs."""

    _active = "%active"

    def __init__(self, routine: Routine, name: str, width: int) -> None:
        super().__init__(routine.program, name, width)
        self._routine = routine

    def subroutine(self) -> Iterator[str]:
        yield self._head("%active", list(map(self._value, self._inputs)))
        yield f"{self._name}.body:"
        yield from self._body()
        yield from self._return(list(map(self._value, self._program.results)))

    def loop(self) -> Iterator[str]:
        """Rounds go on while any element is active. One that is done keeps its results."""
        flags, results, carried = self._of("i1"), self._routine.outputs, self._routine.carried
        inputs = list(map(self._value, self._inputs))
        yield self._head("%wanted", [x + ".start" * (n < carried) for n, x in enumerate(inputs)])
        yield f"entry:\nbr label %{self._name}.body\n{self._name}.body:"
        yield f"%active = phi {flags} [%wanted, %entry], [%going, %latch]"
        yield "%round = phi i64 [1, %entry], [%next_round, %latch]"
        for n, at in enumerate(self._inputs[:carried]):
            value = self._value(at)
            yield f"{value} = phi {self._type(at)} [{value}.start, %entry], [%next{n}, %latch]"
        for n, at in enumerate(results):
            yield f"%old{n} = phi {self._type(at)} [zeroinitializer, %entry], [%kept{n}, %latch]"
        yield from self._body()
        yield "br label %latch\nlatch:"
        for n, at in enumerate(results):
            new, kind = self._value(at), self._type(at)
            yield f"%kept{n} = select {flags} %active, {kind} {new}, {kind} %old{n}"
        yield f"%going = select {flags} %kept0, {flags} zeroinitializer, {flags} %active"
        # Its state stops too, or terms that go on shrinking would underflow.
        for n, at in enumerate(self._routine.next_state):
            new, kind = self._value(at), self._type(at)
            yield f"%next{n} = select {flags} %going, {kind} {new}, {kind} {inputs[n]}"
        yield "%next_round = add i64 %round, 1"
        yield f"%any = call i1 @llvm.vector.reduce.or({flags} %going)"
        yield f"%allowed = icmp slt i64 %round, {self._routine.limit}"
        yield "%again = and i1 %any, %allowed"
        yield f"br i1 %again, label %{self._name}.body, label %end\nend:"
        yield from self._return([f"%kept{n}" for n in range(len(results))])

    def _head(self, mask: str, inputs: list[str]) -> str:
        typed = (f"{self._type(at)} {x}" for at, x in zip(self._inputs, inputs, strict=True))
        parameters = ", ".join([f"{self._of('i1')} {mask}", *typed])
        return f"define fastcc {self._results_type(self._routine)} @{self._name}({parameters}) {{"

    def _return(self, values: list[str]) -> Iterator[str]:
        results, so_far = self._results_type(self._routine), "poison"
        for n, (at, value) in enumerate(zip(self._routine.outputs, values, strict=True)):
            yield f"%results{n} = insertvalue {results} {so_far}, {self._type(at)} {value}, {n}"
            so_far = f"%results{n}"
        yield f"ret {results} {so_far}\n}}"


def _routine_assembly(routine: Routine, width: int, name: str = "shared") -> str:
    function = _Function(routine, name, width)
    lines = function.loop() if routine.limit else function.subroutine()
    return "\n".join([*lines, *function.definitions])


def _literal(step: Step) -> str:
    digits = f"0x{step.number:016X}" if step.kind == "double" else step.number
    return f"splat ({step.kind} {digits})"
