"""Decodes Avro, Protobuf and change events to JSON, for streams and pipelines."""
