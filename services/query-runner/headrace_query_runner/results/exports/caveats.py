"""What a reply says about its own rows. A file is often read far from the record of its run."""

from dataclasses import dataclass, replace
from typing import Self

from headrace_shared.core.notices import IncompleteReason, Notice, reasons_of
from headrace_shared.models.runs import RunRecord


@dataclass(frozen=True)
class Caveats:
    complete: bool = True
    incomplete_reasons: tuple[IncompleteReason, ...] = ()
    warnings: tuple[str, ...] = ()
    rows_omitted: int = 0
    """The run's rows that `offset` and `limit` left out."""

    @classmethod
    def of(cls, record: RunRecord, rows_sent: int) -> Self:
        missing = dict.fromkeys(host.host for host in record.hosts if host.outcome != "answered")
        return cls(
            record.complete,
            tuple(record.incomplete_reasons),
            (*record.warnings, *(f"Host '{host}' did not answer." for host in missing)),
            record.row_count - rows_sent,
        )

    def adding(self, notice: Notice) -> Self:
        reasons = tuple(dict.fromkeys([*self.incomplete_reasons, *reasons_of([notice])]))
        return replace(
            self,
            complete=self.complete and not reasons,
            incomplete_reasons=reasons,
            warnings=(*self.warnings, notice.text),
        )
