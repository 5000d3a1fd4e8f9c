"""Kafka messages that are small on disk and large once decompressed."""

MB = 1024 * 1024
CODECS = ["gzip", "snappy", "lz4", "zstd"]
TOPIC_SETTINGS = {"max.message.bytes": str(64 * MB)}


def padded(n, nbytes=MB):
    return b'{"n": %d, "padding": "%s"}' % (n, b"a" * nbytes)


def produce_in_one_batch(kafka, topic, messages, codec):
    messages = list(messages)
    settings = {
        "batch.num.messages": len(messages),
        "batch.size": 10**9,
        "message.max.bytes": 10**9,
    }
    kafka.produce(topic, messages, compression=codec, settings=settings)
