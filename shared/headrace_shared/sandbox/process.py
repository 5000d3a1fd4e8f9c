"""The service's end of one worker process."""

import asyncio
import mmap
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec
import pyarrow as pa

from headrace_shared.sandbox import protocol
from headrace_shared.sandbox.protocol import Reply, Request
from headrace_shared.sandbox.store import Block


class WorkerProcess:
    """Serves one request at a time. Its methods raise ConnectionError once it has died."""

    def __init__(self, memory_mb: int) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        self._ready = False
        self._reserved_at_start = 0
        with theirs:
            arguments = [str(theirs.fileno()), str(memory_mb)]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "headrace_shared.sandbox.worker", *arguments],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,  # never written: it closes when the service ends
                stdout=subprocess.DEVNULL,
                env=_environment(),
                cwd="/",
                start_new_session=True,  # Ctrl-C reaches only the service, which ends its workers
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def kept_bytes(self) -> int:
        """What its allocators have kept from earlier requests. It counts against the limit."""
        return self._reserved_bytes() - self._reserved_at_start if self._ready else 0

    async def wait_until_ready(self) -> None:
        if not self._ready:
            await self._receive(len(protocol.READY))
            self._ready, self._reserved_at_start = True, self._reserved_bytes()

    async def ask(self, request: Request, blocks: Sequence[Block]) -> tuple[Reply, pa.Buffer]:
        body = pickle.dumps(request)
        # The socket is empty between requests, so these few bytes cannot block.
        self._socket.sendall(protocol.REQUEST_HEADER.pack(len(blocks), len(body)))
        for start in range(0, len(blocks), protocol.DESCRIPTORS_PER_MESSAGE):
            group = blocks[start : start + protocol.DESCRIPTORS_PER_MESSAGE]
            socket.send_fds(self._socket, [b"."], [block.descriptor for block in group])
        await asyncio.get_running_loop().sock_sendall(self._socket, body)
        header = await self._receive(protocol.REPLY_HEADER.size)
        reply_bytes, rows_bytes = protocol.REPLY_HEADER.unpack(header)
        reply = msgspec.json.decode((await self._receive(reply_bytes)).to_pybytes(), type=Reply)
        return reply, await self._receive(rows_bytes)

    def kill(self) -> None:
        self._process.kill()

    async def reap(self) -> int:
        """Wait for a worker that was killed, free what it held here, and give its exit status."""
        status = await asyncio.to_thread(self._process.wait)
        self._socket.close()
        if self._process.stdin:
            self._process.stdin.close()
        return status

    def _reserved_bytes(self) -> int:
        try:
            pages = Path(f"/proc/{self._process.pid}/statm").read_text().split()
        except OSError:  # not Linux, and so there is no limit on what is reserved
            return 0
        return int(pages[5]) * mmap.PAGESIZE

    async def _receive(self, count: int) -> pa.Buffer:
        loop = asyncio.get_running_loop()
        buffer = pa.allocate_buffer(count)
        unfilled = memoryview(buffer).cast("B")
        while unfilled:
            received = await loop.sock_recv_into(self._socket, unfilled)
            if not received:
                raise ConnectionResetError
            unfilled = unfilled[received:]
            if unfilled:
                # A read that finds data does not yield, and a large result always has data.
                await asyncio.sleep(0)
        return buffer


def _environment() -> dict[str, str]:
    """Leaves out the service's own variables, which hold its keys."""
    return {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONUTF8": "1",
        "TZ": "UTC",
        # The memory limit counts what is reserved, and these would each reserve far ahead of use.
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "OPENBLAS_NUM_THREADS": "1",
        "MALLOC_ARENA_MAX": "4",
    } | {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
