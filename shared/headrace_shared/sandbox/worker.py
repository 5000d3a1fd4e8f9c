"""The worker process: `python -m headrace_shared.sandbox.worker SOCKET MEMORY_MB`."""

import gc
import mmap
import os
import pickle
import resource
import socket
import sys
import threading

import msgspec
import pyarrow as pa

from headrace_shared.sandbox import protocol
from headrace_shared.sandbox.engine import THREADS, LockedDatabase
from headrace_shared.sandbox.errors import SandboxError
from headrace_shared.sandbox.protocol import Reply, Request
from headrace_shared.sandbox.store import write_stream

# Reserved by the interpreter, the libraries and their threads' stacks before any query runs.
_OVERHEAD_MB = 192 + 32 * THREADS
# Reading a file makes thousands of short-lived rows, and scanning them for cycles frees nothing.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(channel: socket.socket, memory_mb: int) -> None:
    threading.Thread(target=_exit_with_service, daemon=True).start()
    _limit(resource.RLIMIT_CORE, 0)  # a core dump would put rows on the disk
    if sys.platform == "linux":  # macOS does not count mapped memory against this limit
        _limit(resource.RLIMIT_DATA, (memory_mb + _OVERHEAD_MB) * 1024 * 1024)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    pa.set_cpu_count(THREADS)
    pa.set_io_thread_count(THREADS)
    database = LockedDatabase(memory_mb)
    channel.sendall(protocol.READY)
    while True:
        _serve(channel, database)
        # Between requests, so that no query waits for it.
        database.close()
        gc.collect(0)
        pa.default_memory_pool().release_unused()
        database = LockedDatabase(memory_mb)


def _serve(channel: socket.socket, database: LockedDatabase) -> None:
    request, blocks = _receive_request(channel)
    try:
        table, reply = database.execute(request, blocks)
    except SandboxError as error:
        table, reply = pa.table({}), Reply(error_code=error.code, error_detail=error.detail)
    encoded, counter = msgspec.json.encode(reply), pa.MockOutputStream()
    write_stream(table, counter)
    with channel.makefile("wb", buffering=64 * 1024) as output:
        output.write(protocol.REPLY_HEADER.pack(len(encoded), counter.size()) + encoded)
        write_stream(table, output)


def _receive_request(channel: socket.socket) -> tuple[Request, list[pa.Buffer]]:
    header = _receive(channel, protocol.REQUEST_HEADER.size)
    block_count, request_bytes = protocol.REQUEST_HEADER.unpack(header)
    blocks: list[pa.Buffer] = []
    while len(blocks) < block_count:
        _, descriptors, _, _ = socket.recv_fds(channel, 1, protocol.DESCRIPTORS_PER_MESSAGE)
        if not descriptors:
            raise ConnectionResetError
        for descriptor in descriptors:
            size = os.fstat(descriptor).st_size
            blocks.append(pa.py_buffer(mmap.mmap(descriptor, size, prot=mmap.PROT_READ)))
            os.close(descriptor)
    return pickle.loads(_receive(channel, request_bytes)), blocks


def _receive(channel: socket.socket, count: int) -> bytes:
    data = channel.recv(count, socket.MSG_WAITALL)
    if len(data) < count:
        raise ConnectionResetError
    return data


def _exit_with_service() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _limit(kind: int, amount: int) -> None:
    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        amount = min(amount, ceiling)
    resource.setrlimit(kind, (amount, amount))


if __name__ == "__main__":
    try:
        main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
    except ConnectionError:
        os._exit(0)
