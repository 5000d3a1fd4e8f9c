"""Rounds the quotients of decimal floating-point types, in which 1/3 fills every digit."""

from collections.abc import Sequence
from decimal import Context, Decimal

import pyarrow as pa

from headrace_query_runner.drivers.values.python_values import column_of
from headrace_shared.core.notices import Code, Warn
from headrace_shared.rows import DECIMAL_DIGITS

QUOTIENT_DIGITS = 20
_LEAST_PLACES = 6
_MOST_DROPPED_ZEROS = 6  # a quotient is shorter where its last digits happen to be zeros
_WIDE = Context(prec=2 * DECIMAL_DIGITS)


class QuotientRounder:
    """Builds one column's batches. Once quotients overflow a decimal, it rounds them."""

    def __init__(self, full_digits: int) -> None:
        self._full_digits = full_digits
        self._is_rounding = False

    def __call__(self, values: Sequence[Decimal | None], warn: Warn) -> pa.Array:
        self._is_rounding = self._is_rounding or self._overflow([v for v in values if v])
        if self._is_rounding:
            warn(
                Code.DECIMAL_DIVIDED,
                f"has quotients too long for a decimal, rounded to {QUOTIENT_DIGITS} digits",
            )
            values = [value and self._rounded(value) for value in values]
        return column_of(values, "decimal", warn)

    def _overflow(self, numbers: Sequence[Decimal]) -> bool:
        quotients = [number for number in numbers if _is_long(number, self._full_digits)]
        if not quotients:
            return False
        whole = max(0, *(number.adjusted() + 1 for number in numbers))
        return whole - min(int(each.as_tuple().exponent) for each in quotients) > DECIMAL_DIGITS

    def _rounded(self, number: Decimal) -> Decimal:
        if not _is_long(number, self._full_digits - _MOST_DROPPED_ZEROS):
            return number
        places = max(QUOTIENT_DIGITS - 1 - number.adjusted(), _LEAST_PLACES)
        return number.quantize(Decimal(1).scaleb(-places), context=_WIDE)


def _is_long(number: Decimal, least_digits: int) -> bool:
    """Whether it looks like a quotient. An integer never does, so it is never rounded."""
    _, digits, exponent = number.as_tuple()
    return len(digits) >= least_digits and isinstance(exponent, int) and exponent < 0
