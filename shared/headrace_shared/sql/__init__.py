"""SQL text, without running it: a fast scanner, bound values, and an analysis of its tree."""
