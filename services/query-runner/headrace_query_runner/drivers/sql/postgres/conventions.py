"""The session's time zone and money format, which are read just before each query."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.query.zone_names import zone_name

ZONE_SQL = "select current_setting('timezone'), current_timestamp"
ZONE_AND_MONEY_SQL = f"{ZONE_SQL}, 0::money, 0::money::numeric"

_NUMBER = r"[0-9](?:.*[0-9])?"


@dataclass(frozen=True)
class MoneyFormat:
    """Parses `money` text. Setting `lc_monetary` instead would move the decimal point."""

    signs: str = "$#"
    """An amount that is not negative, with `#` in place of its number."""
    scale: int = 2

    def numbers(self, amounts: pa.Array) -> pa.Array:
        """Gives plain decimal text."""
        digits = pc.utf8_lpad(
            pc.replace_substring_regex(amounts, "[^0-9]+", ""), self.scale + 1, "0"
        )
        if self.scale:
            digits = pc.binary_replace_slice(digits, -self.scale, -self.scale, ".")
        is_positive = pc.equal(pc.replace_substring_regex(amounts, _NUMBER, "#"), self.signs)
        return pc.if_else(is_positive, digits, pc.binary_replace_slice(digits, 0, 0, "-"))


@dataclass(frozen=True)
class Conventions:
    time_zone: str
    money: MoneyFormat = MoneyFormat()

    @classmethod
    def of(cls, zone: str, now: str, zero: str = "$0", number: str = "0.00") -> Self:
        """Takes the row of `ZONE_SQL` or `ZONE_AND_MONEY_SQL`."""
        money = MoneyFormat(re.sub(_NUMBER, "#", zero), len(number.partition(".")[2]))
        return cls(zone_name(zone, datetime.fromisoformat(now).utcoffset() or timedelta()), money)
