"""Instructions on 16 float32 or int32, for the trees' kernels. Floats compare to a mask, which takes `&`."""

from llvmlite import ir
from numba import types
from numba.core import cgutils

from leanfit.native.instructions import Code, instruction
from leanfit.native.simd import F32, I32, MASK, address, shuffle, spread

WIDTH = F32.machine.count
_FLOATS, _INTS, _POINTER = F32.machine, I32.machine, types.CPointer(types.int32)


@instruction(F32, types.float32)
def fill(code: Code, value: Code) -> Code:
    """The value in every lane."""
    return spread(code, value, WIDTH)


@instruction(I32)
def zero_ints(code: Code) -> Code:
    return _INTS(None)


@instruction(F32, I32)
def as_floats(code: Code, ints: Code) -> Code:
    return code.sitofp(ints, _FLOATS)


@instruction(I32, I32)
def sums_before(code: Code, ints: Code) -> Code:
    """For each lane, the sum of those before it. Most steps stay within fours, where shuffles are quickest."""
    steps = [[at - step if at % 4 >= step else WIDTH for at in range(WIDTH)] for step in (1, 2)]
    steps += [[at // step * step - 1 if at & step else WIDTH for at in range(WIDTH)] for step in (4, 8)]
    sums = ints
    for sources in steps:
        sums = code.add(sums, shuffle(code, sums, _INTS(None), sources))
    return code.sub(sums, ints)


@instruction(F32, MASK, F32, F32)
def where(code: Code, mask: Code, chosen: Code, otherwise: Code) -> Code:
    return code.select(mask, chosen, otherwise)


@instruction(types.uint16, MASK)
def as_bits(code: Code, mask: Code) -> Code:
    return code.bitcast(mask, ir.IntType(WIDTH))


@instruction(MASK, types.int32)
def as_mask(code: Code, bits: Code) -> Code:
    """A cast would set the lanes one by one."""
    own = code.and_(spread(code, bits, WIDTH), _INTS([1 << at for at in range(WIDTH)]))
    return code.icmp_unsigned("!=", own, _INTS(None))


@instruction(F32, types.uint32)
def uniform(code: Code, seed: Code) -> Code:
    """16 draws from [0, 1): MurmurHash3's finaliser of the seed, offset by lane."""
    ints = code.add(spread(code, seed, WIDTH), _INTS([at * 0x9E3779B9 % 2**32 for at in range(WIDTH)]))
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        ints = code.mul(code.xor(ints, code.lshr(ints, _INTS([shift] * WIDTH))), _INTS([factor] * WIDTH))
    return code.fmul(as_floats(code, code.lshr(ints, _INTS([8] * WIDTH))), _FLOATS([2.0**-24] * WIDTH))


@instruction(types.none, _POINTER, types.int64, _POINTER, types.int64)
def add_four(code: Code, totals: Code, total_at: Code, terms: Code, term_at: Code) -> None:
    """`totals[total_at:][:4] += terms[term_at:][:4]` in one instruction."""
    total, term = address(code, totals, total_at, 4), address(code, terms, term_at, 4)
    code.store(code.add(code.load(total, align=4), code.load(term, align=4)), total, align=4)


@instruction(types.UniTuple(I32, 3), _POINTER, types.int64, types.int64)
def transposed(code: Code, fours: Code, at: Code, stride: Code) -> Code:
    """Of 16 fours of int32, each `stride` after the last: all their first members, their second, and their third."""

    def mixed(first: Code, second: Code, pattern: tuple[int, ...]) -> Code:
        places = [four + place % 4 + place // 4 * WIDTH for four in range(0, WIDTH, 4) for place in pattern]
        return shuffle(code, first, second, places)

    def joined(parts: list[Code]) -> Code:
        if len(parts) == 1:
            return parts[0]
        first, second = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
        return shuffle(code, first, second, list(range(2 * first.type.count)))

    offsets = [code.add(at, code.mul(stride, stride.type(place))) for place in range(WIDTH)]
    loaded = [code.load(address(code, fours, offset, 4), align=4) for offset in offsets]
    a, b, c, d = (joined(loaded[place::4]) for place in range(4))
    low, high = ((mixed(a, b, half), mixed(c, d, half)) for half in ((0, 4, 1, 5), (2, 6, 3, 7)))
    return cgutils.pack_array(code, [mixed(*low, (0, 1, 4, 5)), mixed(*low, (2, 3, 6, 7)), mixed(*high, (0, 1, 4, 5))])
