"""The files folder: uploads, and reading its files into typed tables."""
