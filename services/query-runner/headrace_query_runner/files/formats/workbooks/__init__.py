"""Workbooks: calamine reads the values, and a module for each format reads the `Structure`."""
