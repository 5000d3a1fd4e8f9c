"""Reading a query: what is allowed in it, and how it splits into partials."""
