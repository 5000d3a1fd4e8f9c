"""Calling a check's webhook, signed as Standard Webhooks specifies.

Its address is often its password, so no message here repeats the address or a library's error.
"""

import asyncio
import base64
import hmac
import secrets
from datetime import datetime, timedelta

import httpx

from headrace_query_runner.schedules.slack import slack_body
from headrace_query_runner.schedules.store import WebhookCall
from headrace_shared.models.base import UNREADABLE
from headrace_shared.models.checks.check import Check
from headrace_shared.models.checks.schedule import signing_key
from headrace_shared.models.webhooks import RunEvent, WebhookTest

CALL_WITHIN_SECONDS = 10
LONGEST_PAUSE_SECONDS = 600
GIVE_UP_AFTER = timedelta(days=3)


async def call_webhook(
    check: Check, event: RunEvent | WebhookTest, public_url: str, now: datetime
) -> str | None:
    """Uses the check's current address, if any, and format. Returns why it failed, or None."""
    schedule = check.schedule
    if schedule is None or schedule.webhook is None:
        return None
    # A run makes one call at most, so its id also identifies the call.
    call_id = event.run_id if isinstance(event, RunEvent) else f"test-{secrets.token_hex(16)}"
    if schedule.webhook_format == "slack":
        body = slack_body(event, public_url, has_expect=check.expect is not None)
    else:
        body = event.model_dump_json()
    secret, timestamp = schedule.webhook_secret, str(int(now.timestamp()))
    headers = {
        "content-type": "application/json",
        "webhook-id": call_id,
        "webhook-timestamp": timestamp,
    }
    for field, stored in ("webhook", schedule.webhook), ("webhook_secret", secret):
        if stored and stored.get_secret_value() == UNREADABLE:
            return f"No secret key opens the stored {field}. An admin can enter it again."
    if secret:
        content = f"{call_id}.{timestamp}.{body}"
        headers["webhook-signature"] = signature(signing_key(secret), content)
    try:
        status = await _post(schedule.webhook.get_secret_value(), headers, body)
    except TimeoutError:
        return f"The webhook did not answer in {CALL_WITHIN_SECONDS} seconds."
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"The webhook could not be reached from the server ({type(error).__name__})."
    return None if httpx.codes.is_success(status) else f"The webhook answered {status}."


def signature(key: bytes, content: str) -> str:
    return "v1," + base64.b64encode(hmac.digest(key, content.encode(), "sha256")).decode()


def retry_time(call: WebhookCall, now: datetime) -> datetime | None:
    """None once it is given up."""
    pause = timedelta(seconds=min(2 ** (call.attempts - 1), LONGEST_PAUSE_SECONDS))
    return now + pause if now < call.created_at + GIVE_UP_AFTER else None


async def _post(url: str, headers: dict[str, str], body: str) -> int:
    """It follows no redirect, and leaves the reply's body unread."""
    # Calls are rare, so each has its own client. Loading its certificates blocks.
    client = await asyncio.to_thread(httpx.AsyncClient, timeout=None)
    async with (
        asyncio.timeout(CALL_WITHIN_SECONDS),
        client,
        client.stream("POST", url, headers=headers, content=body) as reply,
    ):
        return reply.status_code
