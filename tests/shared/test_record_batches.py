"""Replies that a current broker does not give on request, built with aiokafka."""

import random
import struct
import tracemalloc

import pytest
from aiokafka import codec as codecs
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.legacy_records import LegacyRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import UnreadableBatch, committed_batches

CODECS = {
    "gzip": (1, lambda data: codecs.gzip_encode(data, 1)),
    "snappy in blocks": (2, codecs.snappy_encode),
    "snappy": (2, lambda data: codecs.snappy_encode(data, xerial_compatible=False)),
    "lz4": (3, lambda data: codecs.lz4_encode(bytes(data), 1)),
    "zstd": (4, codecs.zstd_encode),
    "zstd in two frames": (
        4,
        lambda d: b"".join(map(bytes, map(codecs.zstd_encode, [d[:5], d[5:]]))),
    ),
}


@pytest.mark.parametrize("magic", [0, 1])
def test_the_format_before_kafka_0_11_is_refused_by_name(magic):
    builder = LegacyRecordBatchBuilder(magic, 0, 1000)
    builder.append(0, 0, None, b"{}")

    with pytest.raises(UnreadableBatch, match=r"partition 3 from offset 0 .* before 0\.11"):
        committed_batches(3, 0, bytes(builder.build()))


def packed(values, compress=None, *, codec=0, base_offset=0, epoch=0):
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 2**30)
    for offset, value in enumerate(values):
        builder.append(offset, 1000 + offset, None, value, [])
    batch = builder.build()
    batch[61:], batch[22] = bytes(compress(batch[61:])) if compress else batch[61:], codec
    struct.pack_into(">qii", batch, 0, base_offset, len(batch) - 12, epoch)
    struct.pack_into(">I", batch, 17, calc_crc32c(bytes(batch[21:])))
    return bytes(batch)


def batch_of(values, name, **options):
    codec, compress = CODECS[name]
    return packed(values, compress, codec=codec, **options)


def fetch_of(*batches, offset=0):
    return committed_batches(0, offset, b"".join(batches))


def flat(fetch, most=100, max_message_bytes=8 * MB):
    """Each record's offset and value, and each failure's offsets and code."""
    return [
        each
        for chunk in fetch.chunks(most, max_message_bytes)
        for each in (
            [(record.offset, record.value) for record in chunk]
            if isinstance(chunk, list)
            else [(chunk.offsets, chunk.code)]
        )
    ]


@pytest.mark.parametrize("name", CODECS)
@pytest.mark.parametrize("seed", range(4))
def test_any_batch_is_read_whole_from_any_offset(name, seed):
    chance = random.Random(seed)
    sizes = chance.choices([0, 1, 300, 70_000, MB, 2 * MB - 9, 3 * MB], k=chance.randint(1, 14))
    values = [None, *(bytes([n]) * size for n, size in enumerate(sizes))]
    offset = chance.randrange(len(values))
    batches = batch_of(values, name), batch_of([b"last"], name, base_offset=len(values))

    found = flat(
        fetch_of(*batches, offset=offset), chance.randint(1, 5), max_message_bytes=2 * MB + 99
    )

    too_large = {n + 1 for n, size in enumerate(sizes) if size == 3 * MB}
    expected = [
        (range(n, n + 1), "message_too_large") if n in too_large else (n, value)
        for n, value in enumerate([*values, b"last"])
    ]
    assert found == expected[offset:]


@pytest.mark.parametrize("name", ["gzip", "snappy in blocks", "lz4", "zstd"])
def test_a_large_batch_is_never_held_whole(name):
    fetch = fetch_of(batch_of([b"a" * MB] * 30 + [b"b" * 40 * MB, b"c"], name))
    tracemalloc.start()
    try:
        sizes = [len(chunk) for chunk in fetch.chunks(1000, 8 * MB) if isinstance(chunk, list)]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert sum(sizes) == 31
    assert peak < 25 * MB


def test_a_snappy_block_past_the_limit_is_refused_unopened():
    batches = batch_of([b"a" * MB] * 70, "snappy"), packed([b"next"], base_offset=70)

    assert flat(fetch_of(*batches)) == [(range(70), "message_too_large"), (70, b"next")]


@pytest.mark.parametrize("name", CODECS)
@pytest.mark.parametrize("spoil", [lambda data: data[:-9], lambda data: data[:18] + b"\xff" * 40])
def test_a_batch_that_does_not_decompress_costs_only_itself(name, spoil):
    codec, compress = CODECS[name]
    spoilt = packed([b"ab" * 99] * 3, lambda data: spoil(bytes(compress(data))), codec=codec)

    found = flat(fetch_of(spoilt, packed([b"next"], base_offset=3)))

    assert found == [(range(3), "unreadable_batch"), (3, b"next")]


def test_a_run_ends_before_a_damaged_length_and_knows_its_epochs():
    sound = packed([b"a", b"b"], epoch=4), packed([b"c"], base_offset=2, epoch=7)
    damaged = struct.pack(">qi", 3, 5) + packed([b"d"])[12:]

    fetch = fetch_of(*sound, damaged)

    assert fetch.next_offset == 3
    assert [fetch.epoch_before(offset) for offset in (1, 2, 3)] == [4, 4, 7]
    with pytest.raises(UnreadableBatch, match="length is damaged"):
        fetch_of(damaged, offset=3)
