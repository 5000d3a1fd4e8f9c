"""Running a MySQL query in a time zone that the server may not know."""
