"""SQLite files under the files folder."""
