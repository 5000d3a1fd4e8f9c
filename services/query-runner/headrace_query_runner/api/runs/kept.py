"""Replies with the rows that a check has stored, once they are not in this replica's memory."""

from dataclasses import dataclass
from datetime import UTC, datetime

from starlette.responses import Response

from headrace_query_runner.api.runs.replies import Pin, export_reply, page_of
from headrace_query_runner.checks.history.retention import Retention
from headrace_query_runner.results.exports import Format
from headrace_query_runner.results.kept_rows import KeptRows
from headrace_query_runner.results.memory import ResultMemory
from headrace_query_runner.runs.readers.access import FoundRun
from headrace_query_runner.schedules.scheduler import CheckFollower


@dataclass(frozen=True)
class KeptReplies:
    rows: KeptRows
    retention: Retention
    follower: CheckFollower
    memory: ResultMemory

    async def reply(
        self, found: FoundRun, format: Format, offset: int, limit: int | None
    ) -> Response | None:
        """None if they are not kept, or are only waiting to be purged."""
        if not (page := await self.rows.find(found.record, offset, limit)):
            return None
        caller = found.reader.caller
        await self.follower.catch_up(caller)
        kept_since = self.retention.rows_kept_since(page.check_id, datetime.now(UTC))
        if found.record.started_at < kept_since:
            return None

        def pin(buffer_bytes: int) -> Pin:
            return self.memory.held_for(caller.user, page.size_bytes + buffer_bytes)

        with pin(0):
            if (parts := await self.rows.load(page)) is None:
                return None
        rows = page_of(parts, page.offset, limit)
        return await export_reply(found.masked_record, rows, format, pin)
