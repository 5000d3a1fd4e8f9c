"""A webhook call as a message for Slack's incoming webhooks, whose `text` is in mrkdwn."""

import html
import json
from collections.abc import Iterator

from headrace_shared.models.webhooks import RunEvent, WebhookTest


def slack_body(event: RunEvent | WebhookTest, public_url: str, *, has_expect: bool) -> str:
    if isinstance(event, WebhookTest):
        lines = [f"This is a test of the webhook of the check {_code(event.check)}."]
        link = _link(public_url, f"checks/{event.check}", "Open the check")
    else:
        lines = [_headline(event, has_expect), *_details(event, has_expect)]
        link = _link(public_url, f"runs/{event.run_id}", "Open the run")
    return json.dumps({"text": "\n".join([*lines, link])})


def _headline(event: RunEvent, has_expect: bool) -> str:
    check = f"The check {_code(event.check)}"
    if event.type == "check.new_differences":
        noun = "failure" if has_expect else "difference"
        if (count := event.new_differences) is None:
            return f":red_circle: {check} may have *new {noun}s*."
        return f":red_circle: {check} has *{count:,} new {noun}{'' if count == 1 else 's'}*."
    icon = {"match": "white_check_mark", "mismatch": "red_circle", "inconclusive": "warning"}
    before = f" It was {event.previous_verdict}." if event.previous_verdict else ""
    return f":{icon[event.verdict]}: {check} has the verdict *{event.verdict}*.{before}"


def _details(event: RunEvent, has_expect: bool) -> Iterator[str]:
    if event.error_code:
        yield f"The run failed with {_code(event.error_code)}."
        return
    counts = event.comparison
    if has_expect:
        failing = _counts({"failed": counts.different, "unknown": counts.unknown})
        yield f"Rows: {', '.join([*failing, f'{counts.matched:,} passed'])}."
        if counts.missing:
            yield "There are fewer rows than `min_rows`."
    else:
        unmatched = {
            "different": counts.different,
            "missing": counts.missing,
            "duplicated": counts.duplicate_keys,
            "unknown": counts.unknown,
        }
        yield f"Keys: {', '.join([*_counts(unmatched), f'{counts.matched:,} matched'])}."
    changes = counts.model_dump(include={"new", "persisting", "resolved", "accepted"})
    if listed := _counts(changes):
        yield f"Since the run before: {', '.join(listed)}."
    if event.incomplete_reasons:
        yield f"The run is incomplete: {', '.join(map(_code, event.incomplete_reasons))}."


def _counts(counts: dict[str, int]) -> list[str]:
    return [f"{count:,} {label}" for label, count in counts.items() if count]


def _code(name: str) -> str:
    """As code, so that a name's underscores do not start italics."""
    return f"`{_escaped(name)}`"


def _link(public_url: str, page: str, label: str) -> str:
    url = f"{public_url.rstrip('/')}/#/{page}".replace("|", "%7C")
    return f"<{_escaped(url)}|{label}>"


def _escaped(text: str) -> str:
    """Slack decodes only `&amp;`, `&lt;` and `&gt;`, so quotes stay as they are."""
    return html.escape(text, quote=False)
