"""Queries written as JSON objects, JSON documents as rows, and the document stores."""
