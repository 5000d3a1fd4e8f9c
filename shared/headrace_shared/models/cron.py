"""Cron expressions, which schedule checks and pipelines' sources."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice, pairwise, takewhile
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from headrace_shared.models.base import ShortText

_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_DAYS_COMPARED = 400
_LAST_YEAR_COMPARED = 2400


def next_time(cron: str, time_zone: str, after: datetime) -> datetime:
    """When the expression next fires, in UTC. Raises `ValueError` for the user.

    As in Debian's cron, a time skipped by daylight saving fires right after the jump, and a
    repeated time fires only the first time.
    """
    local = after.astimezone(ZoneInfo(time_zone))
    try:
        times = (time.astimezone(UTC) for time in CronSim(_SHORT_FORMS.get(cron, cron), local))
        # During a repeated hour, the library offers that hour's first pass again.
        return next(time for time in times if time > after)
    except (CronSimError, ValueError) as error:
        raise ValueError(
            f"{error}. Give minute, hour, day, month and weekday, as in '0 6 * * 1-5'"
        ) from None
    except StopIteration:
        raise ValueError("No date matches this cron expression") from None


def _fires(cron: str) -> str:
    next_time(cron, "UTC", datetime.now(UTC))
    return cron


Cron = Annotated[ShortText, AfterValidator(_fires)]


def longest_interval(cron: str, time_zone: str = "UTC") -> timedelta:
    """The longest wait between two of its times, to the minute."""
    interval, year = _longest_on_the_clock(cron), datetime.now(UTC).year
    if interval <= timedelta(hours=1):  # it fires in a repeated hour too
        return interval
    january, july = (datetime(year, month, 1, tzinfo=ZoneInfo(time_zone)) for month in (1, 7))
    daylight_saving = (july.utcoffset() or timedelta()) - (january.utcoffset() or timedelta())
    return interval + abs(daylight_saving)


@lru_cache(maxsize=256)
def _longest_on_the_clock(cron: str) -> timedelta:
    minute, hour, *date_fields = _SHORT_FORMS.get(cron, cron).split()[-5:]
    # Times of day and dates are listed apart, as a year can have half a million times.
    eve = datetime(1999, 12, 31, 23, 59, 59, tzinfo=UTC)
    times = list(takewhile(lambda time: time.day == 1, CronSim(f"{minute} {hour} * * *", eve)))
    all_days = CronSim(" ".join(["0", "0", *date_fields]), eve)
    days = takewhile(lambda day: day.year <= _LAST_YEAR_COMPARED, islice(all_days, _DAYS_COMPARED))
    between_days = max(later - day for day, later in pairwise(days)) - (times[-1] - times[0])
    return max([between_days, *(later - time for time, later in pairwise(times))])
