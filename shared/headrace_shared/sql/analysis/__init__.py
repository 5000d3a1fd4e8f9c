"""Questions about a `ParsedSql`. Each has a safe answer for SQL that cannot be parsed."""
