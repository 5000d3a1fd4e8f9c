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
    """Returns UTC. Raises `ValueError` with a message for the user.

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
