"""Real powers and logarithms of vectors, from plain arithmetic.

The C library's ``pow`` takes one number at a time, and its last bit differs between systems. This one
gives the same bits everywhere in float64, with a relative error of a few roundings times the result's
logarithm.

float32 serves only screens, and is rough: it is within FLOAT32_ERROR of the power of a base that is
itself within FLOAT32_ERROR of the one given.
"""

import math
from typing import Any, Final, NamedTuple

from llvmlite import ir

from nearkin.compiled.vectors import lanewise

FLOAT32_ERROR: Final = 1e-3


class _Format(NamedTuple):
    bits: int
    fraction_bits: int
    bias: int
    log_terms: int  # of each series
    exp_terms: int


_FORMATS = {32: _Format(32, 23, 127, 2, 4), 64: _Format(64, 52, 1023, 11, 14)}


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    flags = ["contract"] * (x.type.element == ir.FloatType())
    total = x.type(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = builder.fadd(builder.fmul(total, x, flags=flags), x.type(coefficient), flags=flags)
    return total


def _log2(builder: Any, form: _Format, x: Any) -> Any:
    floats, integers = x.type, ir.VectorType(ir.IntType(form.bits), x.type.count)
    subnormal = builder.fcmp_ordered("<", x, floats(2.0 ** (1 - form.bias)))
    bits = builder.bitcast(builder.select(subnormal, builder.fmul(x, floats(2.0**form.bits)), x), integers)
    # Write x as m * 2**exponent, with m between the square roots of 1/2 and 2.
    root_half = int((form.bias - 2 + math.sqrt(2)) * 2**form.fraction_bits)
    bits = builder.add(bits, integers((form.bias << form.fraction_bits) - root_half))
    fraction = builder.and_(bits, integers((1 << form.fraction_bits) - 1))
    m = builder.bitcast(builder.add(fraction, integers(root_half)), floats)
    # Set beside 2**fraction_bits, the biased exponent's bits read as a float with no conversion.
    anchor = integers((form.bias + form.fraction_bits) << form.fraction_bits)
    biased = builder.bitcast(builder.or_(builder.lshr(bits, integers(form.fraction_bits)), anchor), floats)
    offset = 2.0**form.fraction_bits + form.bias
    exponent = builder.fsub(biased, builder.select(subnormal, floats(offset + form.bits), floats(offset)))
    # ln m = 2 (s + s**3 / 3 + s**5 / 5 + ...), where s = (m - 1) / (m + 1).
    s = builder.fdiv(builder.fsub(m, floats(1.0)), builder.fadd(m, floats(1.0)))
    series = [2 / (2 * n + 1) / math.log(2) for n in range(form.log_terms)]
    return builder.fadd(exponent, builder.fmul(s, _polynomial(builder, builder.fmul(s, s), series)))


def _exp2(builder: Any, form: _Format, y: Any) -> Any:
    floats, integers = y.type, ir.VectorType(ir.IntType(form.bits), y.type.count)
    for sign, bound in ((">", 1.5 * form.bias), ("<", -1.5 * form.bias)):
        y = builder.select(builder.fcmp_ordered(sign, y, floats(bound)), floats(bound), y)
    shift = floats(1.5 * 2.0**form.fraction_bits + form.bias)

    def split(value: Any) -> tuple[Any, Any]:
        """The nearest whole number n, and 2**n."""
        shifted = builder.fadd(value, shift)
        exponent = builder.shl(builder.bitcast(shifted, integers), integers(form.fraction_bits))
        return builder.fsub(shifted, shift), builder.bitcast(exponent, floats)

    # Two factors, each in range, let the last product overflow or underflow as it should.
    half, first_factor = split(builder.fmul(y, floats(0.5)))
    rest = builder.fsub(y, half)
    whole, second_factor = split(rest)
    series = [math.log(2) ** n / math.factorial(n) for n in range(form.exp_terms)]
    near_one = _polynomial(builder, builder.fsub(rest, whole), series)
    return builder.fmul(builder.fmul(near_one, first_factor), second_factor)


@lanewise
def power(builder: Any, dtype: Any, base: Any, exponent: Any) -> Any:
    """``base ** exponent``, for a base of 0 or more and a positive exponent."""
    form = _FORMATS[dtype.bitwidth]
    result = _exp2(builder, form, builder.fmul(exponent, _log2(builder, form, base)))
    is_fixed = builder.or_(*(builder.fcmp_ordered("==", base, base.type(end)) for end in (0.0, math.inf)))
    return builder.select(is_fixed, base, result)


@lanewise
def log2(builder: Any, dtype: Any, value: Any) -> Any:
    """The base-2 logarithm of a positive number. That of 0 is finite, so that 0 * log2(0) is 0."""
    return _log2(builder, _FORMATS[dtype.bitwidth], value)
