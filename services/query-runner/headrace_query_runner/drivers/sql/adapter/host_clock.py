"""For systems whose sessions have no time zone, so that `now` is always on the host's clock."""

import re
from datetime import UTC, datetime

from headrace_query_runner.drivers.values.session_zones import zone_named
from headrace_shared.core.notices import Code, Notice


def of_host_clock(clock_words: str, outline: str, named: str | None, own: str) -> list[Notice]:
    """A notice if the query reads the host's clock while that differs from the run's."""
    found = re.search(rf"(?<![\w.@#])(?:{clock_words})\b", outline, re.IGNORECASE)
    if not (named and found):
        return []
    now = datetime.now(UTC)
    if now.astimezone(zone_named(named)).utcoffset() == now.astimezone(zone_named(own)).utcoffset():
        return []
    text = (
        f"`{found[0]}` uses the host's time zone, {own}, and not {named}: a session there cannot "
        "have its own. Use a parameter, such as one with the default `now` or `today`."
    )
    return [Notice(Code.TIME_ZONES_DIFFER, text)]
