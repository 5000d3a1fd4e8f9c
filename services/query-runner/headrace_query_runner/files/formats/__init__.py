"""A reader for each file format. These run only in a sandbox worker."""
