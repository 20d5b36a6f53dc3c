"""NumPy's `PCG64DXSM(SeedSequence(seed, spawn_key=key))`, as a vector loop that makes uniforms.

NumPy takes 8 µs to seed a generator, and then makes one word at a time. This gives the same
words. The generator is O'Neill's (2014), and the jump ahead is Brown's (1994).
"""

from typing import Any

import numpy as np

from variate.numerics.jit.ufuncs import from_assembly

_WIDTH = 16
_WORDS = f"<{_WIDTH} x i64>"
# The generator's multiplier, and the one that NumPy uses while it seeds the generator.
_MULTIPLIER = 0xDA942042E4DD58B5
_SEEDING_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
# The constants of `SeedSequence`: each hash has a first value and a multiplier.
_POOL_HASH, _STATE_HASH = (0x43B0D7E5, 0x931E8875), (0x8B51F9DD, 0x58F38DED)
_MIX = (0xCA01F9DD, 0x4973F715)
_POOL_SIZE = 4


def uniforms_ufunc() -> Any:
    """`ufunc(seed, first, key, out)` fills `out`, which is contiguous, from word number `first`.

    A key ends at its first negative number, so keys of any lengths can be rows of one array.
    """
    return from_assembly(
        _assembly(), "uniforms", np.dtype(np.int64).char * 3, "d", "(),(),(d)->(n)"
    )


class _Writer:
    """Collects lines of assembly, and makes up a name for each result."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def value(self, instruction: str) -> str:
        self.lines.append(f"%t{len(self.lines)} = {instruction}")
        return f"%t{len(self.lines) - 1}"

    def chain(self, kind: str, x: Any, *operations: Any) -> str:
        """`x`, taken through pairs of an operation and its second operand."""
        for operation, operand in zip(operations[::2], operations[1::2], strict=True):
            is_spread = kind == _WORDS and isinstance(operand, int)
            second = f"splat (i64 {operand})" if is_spread else operand
            x = self.value(f"{operation} {kind} {x}, {second}")
        return str(x)

    def folded(self, kind: str, x: str, shift: int) -> str:
        return self.chain(kind, x, "lshr", shift, "xor", x)

    def load(self, kind: str, array: str, index: Any, stride: Any = 8) -> str:
        return self.value(f"load {kind}, ptr {self.address(array, index, stride)}, align 8")

    def address(self, array: str, index: Any, stride: Any) -> str:
        return self.value(
            f"getelementptr i8, ptr {array}, i64 {self.chain('i64', index, 'mul', stride)}"
        )


class _Hash:
    """The hash of `SeedSequence`, whose constant changes with each use."""

    def __init__(self, out: _Writer, constant: Any, multiplier: int) -> None:
        self._out, self.constant, self._multiplier = out, constant, multiplier

    def __call__(self, x: Any) -> str:
        before = self.constant
        self.constant = self._out.chain("i32", before, "mul", self._multiplier)
        return self._out.folded(
            "i32", self._out.chain("i32", x, "xor", before, "mul", self.constant), 16
        )

    def mixed_into(self, target: str, x: str) -> str:
        right = self._out.chain("i32", self(x), "mul", _MIX[1])
        return self._out.folded(
            "i32", self._out.chain("i32", target, "mul", _MIX[0], "sub", right), 16
        )


def _assembly() -> str:
    out = _Writer()
    out.lines += ["define void @loop(ptr %arguments, ptr %dimensions, ptr %strides, ptr %data) {"]
    out.lines += ["entry:"]
    rows, depth, count = (out.load("i64", "%dimensions", n) for n in range(3))
    bases = [out.load("ptr", "%arguments", n) for n in range(4)]
    *strides, key_stride = (out.load("i64", "%strides", n) for n in range(5))
    out.lines += ["br label %row.test", "row.test:"]
    out.lines += ["%row = phi i64 [0, %entry], [%row.next, %fill.test]"]
    more = out.value(f"icmp slt i64 %row, {rows}")
    out.lines += ["%row.next = add i64 %row, 1", f"br i1 {more}, label %seed, label %end", "seed:"]
    seed, first, key, target = map(out.address, bases, ["%row"] * 4, strides)
    state, increment = _seeded(out, _pool(out, out.load("i64", seed, 0), key, key_stride, depth))
    state = _advanced(out, state, increment, out.load("i64", first, 0))
    _fill(out, state, increment, target, count)
    return "\n".join([*out.lines, "end:", "ret void", "}"])


def _pool(out: _Writer, seed: str, key: str, stride: str, depth: str) -> list[str]:
    """`SeedSequence`'s pool of entropy: the seed's two words, mixed with each word of the key."""
    hashed = _Hash(out, *_POOL_HASH)
    halves = (out.value(f"trunc i64 {out.chain('i64', seed, 'lshr', n)} to i32") for n in (0, 32))
    pool = [hashed(x) for x in (*halves, 0, 0)]
    for source in range(_POOL_SIZE):
        for n in range(_POOL_SIZE):
            pool[n] = pool[n] if n == source else hashed.mixed_into(pool[n], pool[source])

    out.lines += ["br label %key.test", "key.test:"]
    for n, start in enumerate([*pool, hashed.constant]):
        out.lines += [f"%pool{n} = phi i32 [{start}, %seed], [%pool{n}.next, %key.mix]"]
    out.lines += ["%place = phi i64 [0, %seed], [%place.next, %key.mix]"]
    more = out.value(f"icmp slt i64 %place, {depth}")
    out.lines += [f"br i1 {more}, label %key, label %key.end", "key:"]
    word = out.load("i64", key, "%place", stride)
    is_padding = out.value(f"icmp slt i64 {word}, 0")
    out.lines += [f"br i1 {is_padding}, label %key.end, label %key.mix", "key.mix:"]
    word, pool = out.value(f"trunc i64 {word} to i32"), [f"%pool{n}" for n in range(_POOL_SIZE)]
    hashed.constant = f"%pool{_POOL_SIZE}"
    mixed = [hashed.mixed_into(x, word) for x in pool]
    out.lines += [
        f"%pool{n}.next = add i32 {x}, 0" for n, x in enumerate([*mixed, hashed.constant])
    ]
    out.lines += ["%place.next = add i64 %place, 1", "br label %key.test", "key.end:"]
    return pool


def _seeded(out: _Writer, pool: list[str]) -> tuple[str, str]:
    """The generator's first state and its increment, from eight words of the pool."""
    hashed = _Hash(out, *_STATE_HASH)
    numbers = ["0", "0"]
    for n, shift in enumerate((64, 96, 0, 32) * 2):
        word = out.value(f"zext i32 {hashed(pool[n % _POOL_SIZE])} to i128")
        numbers[n // 4] = out.chain("i128", word, "shl", shift, "or", numbers[n // 4])
    increment = out.chain("i128", numbers[1], "shl", 1, "or", 1)
    operations = "add", increment, "mul", _SEEDING_MULTIPLIER, "add", increment
    return out.chain("i128", numbers[0], *operations), increment


def _advanced(out: _Writer, state: str, increment: str, steps: str) -> str:
    """The state so many steps on. Each bit of `steps` applies the map of 2^bit steps."""
    starts = {"state": state, "factor": _MULTIPLIER, "term": increment}
    out.lines += ["br label %jump", "jump:"]
    out.lines += [f"%{k} = phi i128 [{x}, %key.end], [%{k}.next, %jump]" for k, x in starts.items()]
    out.lines += [f"%steps = phi i64 [{steps}, %key.end], [%steps.next, %jump]"]
    is_odd = out.value("trunc i64 %steps to i1")
    moved = out.chain("i128", "%state", "mul", "%factor", "add", "%term")
    scale = out.chain("i128", "%factor", "add", 1)
    out.lines += [
        f"%state.next = select i1 {is_odd}, i128 {moved}, i128 %state",
        f"%term.next = mul i128 %term, {scale}",
        "%factor.next = mul i128 %factor, %factor",
        "%steps.next = lshr i64 %steps, 1",
        "%steps.more = icmp ne i64 %steps.next, 0",
        "br i1 %steps.more, label %jump, label %spread",
    ]
    return "%state.next"


def _fill(out: _Writer, state: str, increment: str, target: str, count: str) -> None:
    """Each element of a vector is a state, as a low and a high word, that takes `_WIDTH` steps."""
    out.lines += ["spread:", f"%one = phi i128 [{state}, %jump], [%one.next, %spread]"]
    out.lines += ["%n = phi i32 [0, %jump], [%n.next, %spread]"]
    out.lines += [
        f"%so_far{n} = phi {_WORDS} [poison, %jump], [%first{n}, %spread]" for n in (0, 1)
    ]
    for n, half in enumerate(_halves(out, "%one")):
        out.lines += [f"%first{n} = insertelement {_WORDS} %so_far{n}, i64 {half}, i32 %n"]
    product = out.chain("i128", "%one", "mul", _MULTIPLIER)
    out.lines += [f"%one.next = add i128 {product}, {increment}", "%n.next = add i32 %n, 1"]
    more = out.value(f"icmp slt i32 %n.next, {_WIDTH}")
    out.lines += [f"br i1 {more}, label %spread, label %prepare", "prepare:"]
    term = out.chain("i128", increment, "mul", sum(_MULTIPLIER**n for n in range(_WIDTH)) % 2**128)
    low_term, high_term = (_repeated(out, x) for x in _halves(out, term))
    counts = _repeated(out, count)

    out.lines += [
        "br label %fill.test",
        "fill.test:",
        "%i = phi i64 [0, %prepare], [%i.next, %fill]",
    ]
    out.lines += [f"%low = phi {_WORDS} [%first0, %prepare], [%low.next, %fill]"]
    out.lines += [f"%high = phi {_WORDS} [%first1, %prepare], [%high.next, %fill]"]
    more = out.value(f"icmp slt i64 %i, {count}")
    out.lines += [f"br i1 {more}, label %fill, label %row.test", "fill:"]
    word = out.chain(_WORDS, out.folded(_WORDS, "%high", 32), "mul", _MULTIPLIER)
    word = out.chain(_WORDS, "%low", "or", 1, "mul", out.folded(_WORDS, word, 48))
    # As the mantissa of a number in [1, 2), the 52 bits need no conversion from integers.
    bits, doubles = out.chain(_WORDS, word, "lshr", 12, "or", 0x3FF << 52), f"<{_WIDTH} x double>"
    number = out.value(f"bitcast {_WORDS} {bits} to {doubles}")
    number = out.value(f"fsub {doubles} {number}, splat (double 0x3FEFFFFFFFFFFFFF)")
    places = f"<{', '.join(f'i64 {n}' for n in range(_WIDTH))}>"
    inside = out.chain(_WORDS, _repeated(out, "%i"), "add", places, "icmp slt", counts)
    stored = f"{doubles} {number}, ptr {out.address(target, '%i', 8)}"
    out.lines += [f"call void @llvm.masked.store({stored}, i32 8, <{_WIDTH} x i1> {inside})"]

    high_factor, low_factor = divmod(_MULTIPLIER**_WIDTH % 2**128, 2**64)
    low, high = _wide_product(out, "%low", low_factor)
    out.lines += [f"%low.next = add {_WORDS} {low}, {low_term}"]
    wrapped = out.chain(_WORDS, "%low.next", "icmp ult", low_term)
    carry = out.value(f"zext <{_WIDTH} x i1> {wrapped} to {_WORDS}")
    for half, factor in (("%low", high_factor), ("%high", low_factor)):
        high = out.chain(_WORDS, half, "mul", factor, "add", high)
    out.lines += [f"%high.next = add {_WORDS} {out.chain(_WORDS, high, 'add', high_term)}, {carry}"]
    out.lines += [f"%i.next = add i64 %i, {_WIDTH}", "br label %fill.test"]


def _wide_product(out: _Writer, x: str, factor: int) -> tuple[str, str]:
    """The low and the high word of a product. Vector units only widen products of 32 bits."""
    mask = 2**32 - 1
    bottom, top = out.chain(_WORDS, x, "and", mask), out.chain(_WORDS, x, "lshr", 32)
    least = out.chain(_WORDS, bottom, "mul", factor & mask)
    middle = out.chain(
        _WORDS, top, "mul", factor & mask, "add", out.chain(_WORDS, least, "lshr", 32)
    )
    other = out.chain(
        _WORDS, bottom, "mul", factor >> 32, "add", out.chain(_WORDS, middle, "and", mask)
    )
    carries = out.chain(_WORDS, middle, "lshr", 32, "add", out.chain(_WORDS, other, "lshr", 32))
    low = out.chain(_WORDS, other, "shl", 32, "or", out.chain(_WORDS, least, "and", mask))
    return low, out.chain(_WORDS, top, "mul", factor >> 32, "add", carries)


def _halves(out: _Writer, x: str) -> list[str]:
    return [out.value(f"trunc i128 {out.chain('i128', x, 'lshr', n)} to i64") for n in (0, 64)]


def _repeated(out: _Writer, x: str) -> str:
    one = out.value(f"insertelement {_WORDS} poison, i64 {x}, i32 0")
    return out.value(
        f"shufflevector {_WORDS} {one}, {_WORDS} poison, <{_WIDTH} x i32> zeroinitializer"
    )
