"""Real powers and logarithms of vectors, from plain arithmetic.

The C library's ``pow`` takes one number at a time, and its last bit differs between systems. This one
gives the same bits everywhere in float64, with a relative error of a few roundings times the result's
logarithm.

float32 serves only screens, and is rough: it is within FLOAT32_ERROR of the power of a base that is
itself within FLOAT32_ERROR of the one given, or of 0 for a subnormal one. It saturates near 2**-126 and
2**127.
"""

import math
from collections.abc import Sequence
from typing import Any, Final

from llvmlite import ir
from numba import types

from nearkin.compiled.vectors import lanewise

FLOAT32_ERROR: Final = 1e-3

_FRACTION_BITS, _BIAS = 52, 1023
_LOG_SERIES = [2 / (2 * n + 1) / math.log(2) for n in range(11)]
_EXP_SERIES = [math.log(2) ** n / math.factorial(n) for n in range(14)]

# Chebyshev interpolants of log2(m) for m from 1 to 2, and of 2**f for f from -1/2 to 1/2.
_ROUGH_LOG = (-2.1362321, 3.0111622, -1.0268049, 0.1527003)
_ROUGH_EXP = (0.9999246, 0.6931367, 0.2426395, 0.0558383)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """By Estrin's scheme, since Horner's would leave the processor waiting on one long chain."""
    flags = ["contract"] * (x.type.element == ir.FloatType())
    terms = [x.type(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        summed = [builder.fadd(low, builder.fmul(high, x, flags=flags), flags=flags) for low, high in pairs]
        terms, x = summed + terms[2 * len(summed) :], builder.fmul(x, x)
    return terms[0]


def _clamped(builder: Any, value: Any, low: float, high: float) -> Any:
    for sign, bound in (("<", value.type(high)), (">", value.type(low))):
        value = builder.select(builder.fcmp_ordered(sign, value, bound), value, bound)
    return value


def _log2(builder: Any, x: Any) -> Any:
    floats, integers = x.type, ir.VectorType(ir.IntType(64), x.type.count)
    subnormal = builder.fcmp_ordered("<", x, floats(2.0 ** (1 - _BIAS)))
    bits = builder.bitcast(builder.select(subnormal, builder.fmul(x, floats(2.0**64)), x), integers)
    # Write x as m * 2**exponent, with m between the square roots of 1/2 and 2.
    root_half = int((_BIAS - 2 + math.sqrt(2)) * 2**_FRACTION_BITS)
    bits = builder.add(bits, integers((_BIAS << _FRACTION_BITS) - root_half))
    fraction = builder.and_(bits, integers((1 << _FRACTION_BITS) - 1))
    m = builder.bitcast(builder.add(fraction, integers(root_half)), floats)
    # Set beside 2**_FRACTION_BITS, the biased exponent's bits read as a float with no conversion.
    anchor = integers((_BIAS + _FRACTION_BITS) << _FRACTION_BITS)
    biased = builder.bitcast(builder.or_(builder.lshr(bits, integers(_FRACTION_BITS)), anchor), floats)
    offset = 2.0**_FRACTION_BITS + _BIAS
    exponent = builder.fsub(biased, builder.select(subnormal, floats(offset + 64), floats(offset)))
    # ln m = 2 (s + s**3 / 3 + s**5 / 5 + ...), where s = (m - 1) / (m + 1).
    s = builder.fdiv(builder.fsub(m, floats(1.0)), builder.fadd(m, floats(1.0)))
    return builder.fadd(exponent, builder.fmul(s, _polynomial(builder, builder.fmul(s, s), _LOG_SERIES)))


def _split(builder: Any, value: Any, fraction_bits: int, bias: int) -> tuple[Any, Any]:
    """The nearest whole number n, and 2**n."""
    integers = ir.VectorType(ir.IntType(32 if bias < _BIAS else 64), value.type.count)
    shift = value.type(1.5 * 2.0**fraction_bits + bias)
    shifted = builder.fadd(value, shift)
    exponent = builder.shl(builder.bitcast(shifted, integers), integers(fraction_bits))
    return builder.fsub(shifted, shift), builder.bitcast(exponent, value.type)


def _exp2(builder: Any, y: Any) -> Any:
    y = _clamped(builder, y, -1.5 * _BIAS, 1.5 * _BIAS)
    # Two factors, each in range, let the last product overflow or underflow as it should.
    half, first_factor = _split(builder, builder.fmul(y, y.type(0.5)), _FRACTION_BITS, _BIAS)
    rest = builder.fsub(y, half)
    whole, second_factor = _split(builder, rest, _FRACTION_BITS, _BIAS)
    near_one = _polynomial(builder, builder.fsub(rest, whole), _EXP_SERIES)
    return builder.fmul(builder.fmul(near_one, first_factor), second_factor)


def _rough_power(builder: Any, base: Any, exponent: Any) -> Any:
    floats, integers = base.type, ir.VectorType(ir.IntType(32), base.type.count)
    bits = builder.bitcast(base, integers)
    m = builder.bitcast(builder.or_(builder.and_(bits, integers(2**23 - 1)), integers(127 << 23)), floats)
    biased = builder.sitofp(builder.lshr(bits, integers(23)), floats)
    log = builder.fadd(biased, _polynomial(builder, m, [_ROUGH_LOG[0] - 127, *_ROUGH_LOG[1:]]))
    y = _clamped(builder, builder.fmul(exponent, log), -126.0, 127.0)
    whole, factor = _split(builder, y, 23, 127)
    result = builder.fmul(_polynomial(builder, builder.fsub(y, whole), _ROUGH_EXP), factor)
    return builder.select(builder.fcmp_ordered(">=", base, floats(2.0**-126)), result, floats(0.0))


@lanewise
def power(builder: Any, dtype: Any, base: Any, exponent: Any) -> Any:
    """``base ** exponent``, for a base of 0 or more and a positive exponent."""
    if dtype == types.float32:
        return _rough_power(builder, base, exponent)
    result = _exp2(builder, builder.fmul(exponent, _log2(builder, base)))
    is_fixed = builder.or_(*(builder.fcmp_ordered("==", base, base.type(end)) for end in (0.0, math.inf)))
    return builder.select(is_fixed, base, result)


@lanewise
def log2(builder: Any, dtype: Any, value: Any) -> Any:
    """The base-2 logarithm of a positive float64. That of 0 is finite, so that 0 * log2(0) is 0."""
    return _log2(builder, value)
