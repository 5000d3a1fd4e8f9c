"""When a source input is due to run. No I/O."""

from datetime import datetime, timedelta

import xxhash
from msgspec.structs import replace

from headrace_ingest_writer.inputs.source.cursors import SourcePosition
from headrace_shared.models.cron import next_time
from headrace_shared.models.pipelines import SourceInput


class Schedule:
    """A new or edited input runs at once with `every_seconds`, and waits for `cron`."""

    def __init__(self, settings: SourceInput) -> None:
        self._input = settings
        self._digest = xxhash.xxh3_64_hexdigest(settings.model_dump_json().encode())

    def next_run_at(self, progress: SourcePosition, now: datetime) -> datetime:
        if self._input.every_seconds is None:
            due_at = self.started(progress, now).due_at
            assert due_at
            return due_at
        if progress.ran_at is None or progress.input_digest != self._digest:
            return now
        return min(progress.ran_at, now) + timedelta(seconds=self._input.every_seconds)

    def started(self, progress: SourcePosition, now: datetime) -> SourcePosition:
        """With the first time of a new or edited `cron` input. Saved, it outlasts a restart."""
        if progress.due_at and progress.input_digest == self._digest:
            return progress
        # The edit may be what repairs a run that is due and failing.
        is_due = progress.due_at and progress.due_at <= now
        due_at = progress.due_at if is_due else self._time_after(now)
        return replace(progress, input_digest=self._digest, due_at=due_at)

    def after_poll(self, progress: SourcePosition, started_at: datetime) -> SourcePosition:
        """One poll stands for all the times that had passed when it started."""
        was_due_at = progress.due_at if progress.input_digest == self._digest else None
        due_at = self._time_after(max(started_at, was_due_at or started_at))  # if the clock was set
        return replace(progress, input_digest=self._digest, ran_at=started_at, due_at=due_at)

    def after_restore(self, progress: SourcePosition, now: datetime) -> SourcePosition:
        """For an input that may have gone on after the backup that `progress` is from."""
        if self._input.mode == "replace":  # it runs at once, which repeats no row
            return replace(progress, ran_at=None, due_at=now)
        if self._input.cron:
            may_repeat = progress.due_at is None or progress.due_at <= now
        else:  # another snapshot is simply the next one
            may_repeat = self._input.mode == "incremental"
        return replace(progress, in_doubt_except=[]) if may_repeat else progress

    def _time_after(self, moment: datetime) -> datetime | None:
        cron, time_zone = self._input.cron, self._input.time_zone or "UTC"
        return next_time(cron, time_zone, moment) if cron else None
