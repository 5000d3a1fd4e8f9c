"""Keyed fingerprints of rows, which cannot be tested against a guess without the secret.

The construction is PMAC's: each 16-byte block is masked for its column and position and then
encrypted, and the XOR of the results is encrypted again. So one call to AES covers a whole column.
"""

import hmac
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from headrace_query_runner.checks.rows.documents import in_one_form
from headrace_shared.rows import as_text, type_name
from headrace_shared.rows.conditions import for_equality
from headrace_shared.rows.strings import bytes_of, offsets_of
from headrace_shared.steps.base import StepFailed

Fingerprints = NDArray[np.int64]
_Blocks = NDArray[np.uint64]

FINGERPRINT_END = 2**62
"""Every fingerprint is below this. None is 0, which stands for one that is not known."""

_BLOCK_BYTES = 16
_PADDING = pa.array([b"\x80".ljust(_BLOCK_BYTES - used, b"\0") for used in range(_BLOCK_BYTES)])
_ROWS_AT_A_TIME = 32_768


class Fingerprinter:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def of(
        self, columns: Mapping[str, pa.ChunkedArray], rows: int, salt: Fingerprints | None = None
    ) -> Fingerprints:
        """One for each row. The order of the columns does not matter, and nor do null ones."""
        sums = np.zeros((rows, 2), np.uint64)
        for name, column in columns.items():
            for start in range(0, rows, _ROWS_AT_A_TIME):
                text = canonical_text(column.slice(start, _ROWS_AT_A_TIME)).combine_chunks()
                sums[start : start + len(text)] ^= self._sums(name, text)
        if salt is not None:
            sums[:, 0] ^= salt.view(np.uint64)
        words = self._encrypt("result", sums)[:, 0]
        return np.maximum((words >> np.uint64(2)).view(np.int64), 1)

    def _sums(self, name: str, text: pa.Array) -> _Blocks:
        values = pc.fill_null(text, "").view(pa.binary())
        padding = _PADDING.take(pc.bit_wise_and(pc.binary_length(values), _BLOCK_BYTES - 1))
        padded = pc.binary_join_element_wise(values, padding, b"")
        blocks = np.frombuffer(bytes_of(padded), np.uint64).reshape(-1, 2)
        if len(blocks) == len(text):  # a block a row, as for most numbers
            sums = self._encrypt("block", blocks ^ self._masks(name, 1))
        else:
            offsets = offsets_of(padded).to_numpy() // _BLOCK_BYTES
            starts, sizes = offsets[:-1], np.diff(offsets)
            positions = np.arange(len(blocks)) - np.repeat(starts, sizes)
            masks = self._masks(name, int(sizes.max())).take(positions, axis=0)
            sums = np.bitwise_xor.reduceat(self._encrypt("block", blocks ^ masks), starts)
        if text.null_count:
            sums = sums * text.is_valid().to_numpy(zero_copy_only=False)[:, None]
        return sums

    def _masks(self, name: str, count: int) -> _Blocks:
        return self._encrypt(f"mask {name}", np.arange(2 * count, dtype=np.uint64).reshape(-1, 2))

    def _encrypt(self, purpose: str, blocks: _Blocks) -> _Blocks:
        key = hmac.digest(self._secret, purpose.encode(), "sha256")
        encryptor = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
        encrypted = encryptor.update(blocks.tobytes())
        return np.frombuffer(encrypted, np.uint64).reshape(-1, 2)


def canonical_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same for a value in each type that a comparison may widen its column to."""
    match type_name(column.type):
        case "boolean":
            return as_text(column.cast(pa.int64()))
        case "decimal" if column.type.scale > 0:
            return pc.ascii_rtrim(pc.ascii_rtrim(as_text(column), "0"), ".")
        case "float":
            return _without_suffix(as_text(for_equality(column)), ".0")
        case "timestamp":
            return _without_suffix(as_text(column), "T00:00:00")
        case "json":
            try:
                return in_one_form("", column)
            except StepFailed:  # an `expect` need not read the column, so the run goes on
                return as_text(column)
        case _:
            return as_text(column)


def _without_suffix(text: pa.ChunkedArray, suffix: str) -> pa.ChunkedArray:
    shortened = pc.utf8_slice_codeunits(text, 0, -len(suffix))
    return pc.if_else(pc.ends_with(text, suffix), shortened, text)
