"""What the catalog knows of the files that are in use. Only the query runner has the folder."""

from headrace_shared.models.base import Model


class NamedFiles(Model):
    """The paths that one connection may be asked to open, spelt as they were saved."""

    connection: str
    path: str
    allowed_hosts: list[str]
    members: dict[str, list[str]]
    """By the document that lists them, as in "the source 'sales'". Not all need be allowed."""
