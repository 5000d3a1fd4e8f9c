"""Kafka's four codecs, a piece at a time, since a few kilobytes can expand to gigabytes."""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import cramjam
import lz4.frame

from headrace_shared.core.settings import MB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE_BYTES = 2 * MB
GZIP, SNAPPY, LZ4, ZSTD = 1, 2, 3, 4

_DECOMPRESSORS: dict[int, Callable[[], Any]] = {
    GZIP: lambda: zlib.decompressobj(16 + zlib.MAX_WBITS),
    LZ4: lz4.frame.LZ4FrameDecompressor,
    ZSTD: zstd.ZstdDecompressor,
}
# python-lz4 raises RuntimeError.
_CODEC_ERRORS = (zlib.error, zstd.ZstdError, cramjam.DecompressionError, RuntimeError)
# Java's clients cut Snappy into blocks, after this and two version numbers. Others send one block.
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16


class BlockTooLarge(Exception):
    """A Snappy block can only be decompressed whole."""


def decompressed(codec: int, data: memoryview, max_block_bytes: int) -> Iterator[bytes]:
    """Only the last piece is under `PIECE_BYTES`, and none is twice that. May raise ValueError."""
    if codec != SNAPPY and codec not in _DECOMPRESSORS:
        raise ValueError("unknown codec")
    parts = _snappy(data, max_block_bytes) if codec == SNAPPY else _frames(codec, data)
    gathered, nbytes = [], 0
    try:
        for part in parts:
            gathered.append(part)
            if (nbytes := nbytes + len(part)) >= PIECE_BYTES:
                yield b"".join(gathered)
                gathered, nbytes = [], 0
    except _CODEC_ERRORS as error:
        raise ValueError(error) from None
    yield b"".join(gathered)


def _frames(codec: int, data: memoryview) -> Iterator[bytes]:
    while data:
        frame = _DECOMPRESSORS[codec]()
        unread: memoryview | bytes = data
        while not frame.eof:
            part = frame.decompress(unread, PIECE_BYTES)
            if not part and not frame.eof:
                raise ValueError("the frame is cut short")
            yield part
            unread = frame.unconsumed_tail if codec == GZIP else b""  # the others buffer it
        data = frame.unused_data


def _snappy(data: memoryview, max_block_bytes: int) -> Iterator[memoryview]:
    for block in _snappy_blocks(data):
        if cramjam.snappy.decompress_raw_len(block) > max_block_bytes:
            raise BlockTooLarge
        whole = memoryview(cramjam.snappy.decompress_raw(block))
        for start in range(0, len(whole), PIECE_BYTES):
            yield whole[start : start + PIECE_BYTES]


def _snappy_blocks(data: memoryview) -> Iterator[memoryview]:
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield data
        return
    rest = data[_XERIAL_HEADER_BYTES:]
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        yield rest[4:end]
        rest = rest[end:]
