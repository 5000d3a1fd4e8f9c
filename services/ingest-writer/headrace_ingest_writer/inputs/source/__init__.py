"""The `source` input, which runs a query on an interval and delivers its rows."""
