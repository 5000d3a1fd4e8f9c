"""What calamine does not report of a workbook: its errors, formulas, merged cells and tables.

Each format's module gives the same `Structure`, so that all formats are handled alike.
"""
