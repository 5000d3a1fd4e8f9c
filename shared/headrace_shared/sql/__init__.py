"""Reading SQL text without running it: a fast scanner, and an analysis of the syntax tree."""
