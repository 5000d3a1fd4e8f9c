"""PostgreSQL fails a query rather than lose a value. Only readers of outside files skip rows."""

import re

from headrace_shared.core.notices import Code, Notice

# From Greenplum's external tables, and from file_fdw with `on_error 'ignore'`.
_ROWS_REJECTED = re.compile(r"\d+ data formatting errors|skipped due to data type incompatibility")
_STRING_TRUNCATED = "01004"
_MOST_NOTES = 10


def add_notice(notices: list[Notice], said: dict[str, str]) -> None:
    """`said` has the fields of a NoticeResponse. A function may send one for every row."""
    state, message = said.get("C", ""), said.get("M", "")
    if _ROWS_REJECTED.search(message):
        code = Code.ROWS_MALFORMED
    elif state == _STRING_TRUNCATED:
        code = Code.VALUE_CUT
    elif said.get("V", said.get("S")) == "WARNING":
        code = Code.SERVER_NOTE
    else:
        return
    notice = Notice(code, f"The database warned: {message}")
    if notice not in notices and sum(each.code is code for each in notices) < _MOST_NOTES:
        notices.append(notice)
