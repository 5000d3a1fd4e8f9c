"""What REST and GraphQL share: each exchange is shown, and no row holds the credential."""

import time
from collections.abc import Callable
from typing import Any

from headrace_query_runner.drivers.base import RowSink
from headrace_query_runner.drivers.documents.paths import paths_where, rows_at
from headrace_query_runner.drivers.documents.rows import DocumentRows
from headrace_query_runner.drivers.http.client import Errand
from headrace_query_runner.drivers.http.driver import W, WebSession
from headrace_query_runner.drivers.http.redaction import HIDDEN
from headrace_query_runner.drivers.http.replies import Reply, Request
from headrace_shared.core.notices import Code, Notice


class ApiSession(WebSession[W]):
    def errand(
        self, sink: RowSink, timeout_seconds: float, check: Callable[[Request], None] = Errand.check
    ) -> Errand:
        def watch(reply: Reply) -> None:
            sink.record_exchange(self.redactor.exchange(reply, self.client))

        return Errand(time.monotonic() + timeout_seconds, check, watch)

    async def rows_without_credential(
        self, reply: Reply, rows_path: str, document: Any, rows: DocumentRows
    ) -> list[Any]:
        """`document` is the reply's JSON. It tells `rows` of each value that had to change."""
        if (cleaned := self.redactor.for_rows(reply)) is reply:
            return rows_at(document, rows_path)
        found = rows_at(await cleaned.json(), rows_path)
        pairs = zip(found, rows_at(document, rows_path), strict=True)
        paths = paths_where([row for row, sent in pairs if row != sent], _has_hidden_text)
        text = (
            f"Column '{{column}}' repeats the connection's credential, which reads {HIDDEN} here."
        )
        rows.notify(*(Notice(Code.VALUES_LOST, text, path) for path in paths))
        return found


def _has_hidden_text(node: object) -> bool:
    texts = node if isinstance(node, dict) else [node]
    return any(isinstance(text, str) and HIDDEN in text for text in texts)
