"""Finding the table in a grid of text cells: its header, data rows, totals and notes."""
