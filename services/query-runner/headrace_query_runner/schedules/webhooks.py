"""Calling a check's webhook, signed as Standard Webhooks specifies.

Its address is often its password, so no message here repeats the address or a library's error.
"""

import asyncio
import base64
import hmac
from datetime import datetime, timedelta

import httpx

from headrace_query_runner.schedules.store import WebhookCall
from headrace_shared.models.base import UNREADABLE
from headrace_shared.models.checks.schedule import Schedule, signing_key

CALL_WITHIN_SECONDS = 10
LONGEST_PAUSE_SECONDS = 600
GIVE_UP_AFTER = timedelta(days=3)


async def call_webhook(schedule: Schedule, call: WebhookCall, now: datetime) -> str | None:
    """Calls the check's current address, if it has one. Returns why the call failed, or None."""
    if schedule.webhook is None:
        return None
    secret, timestamp = schedule.webhook_secret, str(int(now.timestamp()))
    headers = {
        "content-type": "application/json",
        "webhook-id": call.run_id,
        "webhook-timestamp": timestamp,
    }
    for field, stored in ("webhook", schedule.webhook), ("webhook_secret", secret):
        if stored and stored.get_secret_value() == UNREADABLE:
            return f"No secret key opens the stored {field}. An admin can enter it again."
    if secret:
        content = f"{call.run_id}.{timestamp}.{call.body}"
        headers["webhook-signature"] = signature(signing_key(secret), content)
    try:
        status = await _post(schedule.webhook.get_secret_value(), headers, call.body)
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
