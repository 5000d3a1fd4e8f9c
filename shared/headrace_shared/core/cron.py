"""When a cron expression next fires."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def next_time(cron: str, time_zone: str, after: datetime) -> datetime:
    """In UTC. Raises `ValueError`, in words for a user.

    As in Debian's cron, a time that the clock skips fires when it has jumped, and one that it
    shows twice fires the first time.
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
        raise ValueError("No date matches this") from None
