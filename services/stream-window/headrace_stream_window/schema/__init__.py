"""A stream's columns: inferring them, and decoding and parsing messages into them."""
