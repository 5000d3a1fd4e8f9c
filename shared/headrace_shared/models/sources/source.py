"""A source: a query, its connection, and what happens to its rows."""

from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import Field, Tag, model_validator

from headrace_shared.models.base import (
    NAME_PATTERN,
    Document,
    Identifier,
    Model,
    Name,
    Scalar,
    by_shape,
    explained,
)
from headrace_shared.models.sources.collections import Collection
from headrace_shared.models.sources.filters import Filter
from headrace_shared.models.sources.parameters import Parameter
from headrace_shared.models.sources.steps import Step

MAX_SQL_LENGTH = 1_000_000
MAX_STEPS = 200

Sql = Annotated[str, Field(min_length=1, max_length=MAX_SQL_LENGTH)]
Query = Annotated[
    Annotated[Sql, Tag("<sql>")] | Annotated[dict[str, Any], Tag("<object>")],
    by_shape(
        lambda query: {str: "<sql>", dict: "<object>"}.get(type(query)),
        "Input should be SQL text, or an object for a driver that takes one",
    ),
]
SourceReference = Annotated[
    str,
    Field(pattern=f"^(library|checks/{NAME_PATTERN})/{NAME_PATTERN}$"),
    explained("Name a saved source as 'library/NAME' or 'checks/CHECK/NAME'"),
]


class Source(Document):
    connection: Name
    query: Query
    """`{{ name }}` is a bound value, never pasted text. `{{ vars.name }}` is a library variable."""
    parameters: dict[Identifier, Parameter] = Field({}, max_length=1000)
    recodes: dict[Identifier, dict[str, Scalar]] = {}
    """For each parameter, a map from the value that a run gives to the one this source uses."""
    collection: Collection | None = None
    normalise: list[Step] = Field([], max_length=MAX_STEPS)
    filters: list[Filter] = Field([], max_length=MAX_STEPS)
    summarise: Sql | None = None
    """SQL that runs after the filters. It reads the remaining rows as the table `data`."""
    timeout_seconds: float = Field(60, gt=0, le=86_400)
    """The timeout of each host's query."""
    max_rows: int = Field(1_000_000, gt=0, le=10**12)
    """The most rows to fetch from all hosts together. A run that reaches it is truncated."""

    @model_validator(mode="after")
    def _recodes_fit_parameters(self) -> Self:
        if unknown := sorted(self.recodes.keys() - self.parameters.keys()):
            raise ValueError(f"`recodes` has '{unknown[0]}', which is not among `parameters`")
        for name, recodes in self.recodes.items():
            try:
                self.parameters[name].codes(recodes, datetime.now(UTC))
            except ValueError as error:
                raise ValueError(f"In `recodes.{name}`: {error}") from None
        return self


class SourceCopy(Model):
    """Copies a library source when saved. Later edits to either one do not affect the other."""

    copy_of: Annotated[
        str, Field(pattern=f"^library/{NAME_PATTERN}$"), explained("Write it as 'library/NAME'")
    ]


def _source_or_copy(source: object) -> str:
    is_copy = isinstance(source, SourceCopy) or (isinstance(source, dict) and "copy_of" in source)
    return "<copy>" if is_copy else "<source>"


# The catalog replaces each copy as it saves, so a stored document holds only sources.
SourceOrCopy = Annotated[
    Annotated[Source, Tag("<source>")] | Annotated[SourceCopy, Tag("<copy>")],
    by_shape(_source_or_copy, "Input should be a source, or an object with `copy_of`"),
]
SourceOrReference = Annotated[
    Annotated[SourceReference, Tag("<saved>")] | Annotated[Source, Tag("<source>")],
    by_shape(
        lambda source: "<saved>" if isinstance(source, str) else "<source>",
        "Input should be a source, or the name of a saved one",
    ),
]
