"""Writes JSON documents so that equal ones have equal text."""

import json
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal, DecimalException

import msgspec
import pyarrow as pa

from headrace_shared.rows import DECIMAL_DIGITS, as_text
from headrace_shared.steps.base import StepFailed

_EXACT = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)


def _number(text: str) -> Decimal:
    number = _EXACT.normalize(Decimal(text)) or Decimal(0)
    return Decimal(f"{number:f}") if abs(number.adjusted()) <= DECIMAL_DIGITS else number


_DECODER = json.JSONDecoder(parse_int=_number, parse_float=_number)
_ENCODER = msgspec.json.Encoder(decimal_format="number", order="sorted")


def in_one_form(name: str, documents: pa.ChunkedArray) -> pa.ChunkedArray:
    """As text with sorted keys, no spaces, and each number in its shortest exact form."""
    try:
        return pa.chunked_array(list(map(_rewritten, as_text(documents).chunks)), pa.string())
    except (ValueError, RecursionError, DecimalException):
        raise StepFailed(
            "type_mismatch",
            f"Column '{name}' has a JSON document that cannot be read, as it is nested too deeply "
            "or has a broken character. Cast it to text in every source.",
        ) from None


def _rewritten(texts: pa.Array) -> pa.Array:
    distinct = texts.dictionary_encode()
    forms = [_ENCODER.encode(_DECODER.decode(each)) for each in distinct.dictionary.to_pylist()]
    return pa.array(forms, pa.string()).take(distinct.indices)
