"""Turns messages into the rows of a table, whichever sink has it. No I/O."""
