"""Trino, over its HTTP protocol: https://trino.io/docs/current/develop/client-protocol.html"""
