"""Turns messages into the rows of a Tidepool table. No I/O."""
