"""A reader for each format. Start at `loading`, which imports one when it is first needed."""
