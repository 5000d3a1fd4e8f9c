"""Drivers that run SQL in the sandbox, on a file under the files folder."""
