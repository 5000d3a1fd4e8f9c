"""Files as people save them, read into typed tables. This code runs only in a sandbox worker.

Each reader takes a path and its connection, returns a table and notices, and raises
`UnreadableFile` with the cause and the cure. A library splits the file into cells of text; `grid`
finds the table among them, and `columns` gives each column a type.
"""
