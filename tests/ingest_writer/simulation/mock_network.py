"""The way to the Tidepool stand-in's store, on which requests and replies get lost or delayed."""

import asyncio

import httpx

from headrace_cli.demo.tidepool_stand_in.batches import Refusal
from headrace_cli.demo.tidepool_stand_in.store import Received


class MockNetwork(httpx.AsyncBaseTransport):
    def __init__(self, store, process):
        self._store, self._process, self._faults = store, process, process.faults

    async def handle_async_request(self, request):
        received = Received(
            method=request.method,
            table=request.url.path.split("/")[3],
            token=None,
            key=request.headers.get("idempotency-key"),
            content_type=request.headers.get("content-type", ""),
            body=request.content,
        )
        if request.method == "GET":
            return httpx.Response(200, json=self._store.describe(received))
        await self._process.step("before a request", 0.04)
        if self._faults.strikes("connection refused", 0.04):
            raise httpx.ConnectError("refused")
        if self._faults.strikes("request lost", 0.04):
            raise httpx.ReadError("reset")
        try:
            reply = httpx.Response(200, json=await self._write(received))
        except Refusal as refusal:
            reply = httpx.Response(refusal.status, json=refusal.body)
        await self._process.step("after a request", 0.04)
        if self._faults.strikes("reply lost", 0.1):
            raise httpx.ReadError("reset")
        return reply

    async def _write(self, received):
        store, faults = self._store, self._faults
        if faults.strikes("queue full", 0.04):
            raise Refusal(503, "the write queue is full")
        if faults.strikes("batch too large", 0.02):
            raise Refusal(413, "the body is too large")
        if faults.strikes("batch refused", 0.005):
            raise Refusal(400, "a value is wrong")
        table = store.admit(received)
        rows = store.check(table, received)
        is_slow, has_hung_up = faults.strikes("slow write", 0.04), False
        with store.key_in_flight(table, received):
            receipt = store.commit(table, received, rows)
            try:
                await asyncio.sleep(faults.chance.uniform(0.5, 4) if is_slow else 0)
            except asyncio.CancelledError:
                has_hung_up = True
        if has_hung_up:
            store.lose_key(received)
            raise asyncio.CancelledError
        return receipt
