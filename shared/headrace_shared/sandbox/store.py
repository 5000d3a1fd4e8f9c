"""Arrow rows in memory that a worker can map, so that a query copies nothing."""

import ctypes
import mmap
import os
import secrets
import sys
import threading
import weakref
from dataclasses import dataclass

import pyarrow as pa

_BLOCK_BYTES = 16 * 1024 * 1024
_ALIGNMENT_BYTES = 64
_MFD_CLOEXEC = 1
_libc = ctypes.CDLL(None, use_errno=True)


class Block:
    """Anonymous shared memory. Pages cost nothing until written. The last reference frees it."""

    def __init__(self, size_bytes: int) -> None:
        self.descriptor = _anonymous_memory()
        weakref.finalize(self, os.close, self.descriptor)
        os.ftruncate(self.descriptor, size_bytes)
        self.size_bytes = size_bytes
        self._memory = memoryview(mmap.mmap(self.descriptor, size_bytes))

    def buffer(self, offset: int, nbytes: int) -> pa.Buffer:
        return pa.py_buffer(self._memory[offset : offset + nbytes])


@dataclass(frozen=True, slots=True, eq=False)
class Segment:
    """Rows that never change: one Arrow IPC stream inside a block."""

    block: Block
    offset: int
    nbytes: int
    num_rows: int

    def read(self) -> pa.Table:
        """The rows, in this process, without a copy."""
        return pa.ipc.open_stream(self.block.buffer(self.offset, self.nbytes)).read_all()


class SharedStore:
    """Packs segments into blocks, so that thousands of them need few file descriptors.

    The store keeps no block alive: each lasts as long as a segment in it. Any thread may append.
    """

    def __init__(self, block_bytes: int = _BLOCK_BYTES) -> None:
        self._block_bytes = block_bytes
        self._newest: weakref.ref[Block] | None = None
        self._used_bytes = 0
        self._lock = threading.Lock()

    def append(self, rows: pa.Table | pa.RecordBatch) -> Segment:
        counter = pa.MockOutputStream()
        write_stream(rows, counter)
        nbytes = counter.size()
        block, offset = self._reserve(nbytes)
        write_stream(rows, pa.FixedSizeBufferWriter(block.buffer(offset, nbytes)))
        return Segment(block, offset, nbytes, rows.num_rows)

    def _reserve(self, nbytes: int) -> tuple[Block, int]:
        with self._lock:
            block = self._newest() if self._newest else None
            offset = self._used_bytes + -self._used_bytes % _ALIGNMENT_BYTES
            if block is None or offset + nbytes > block.size_bytes:
                block, offset = Block(max(nbytes, self._block_bytes)), 0
                self._newest = weakref.ref(block)
            self._used_bytes = offset + nbytes
            return block, offset


def write_stream(rows: pa.Table | pa.RecordBatch, sink: object) -> None:
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write(rows)


def _anonymous_memory() -> int:
    if sys.platform == "linux":
        # Not /dev/shm, which a container limits to 64 MB.
        # Through libc, because conda-forge's Python is built without os.memfd_create.
        memfd: int = _libc.memfd_create(b"headrace-rows", _MFD_CLOEXEC)
        if memfd < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return memfd
    else:  # noqa: RET505 (mypy checks only the branch of its own platform)
        import _posixshmem  # the public SharedMemory does not give its descriptor

        name = f"/headrace-{secrets.token_hex(8)}"
        descriptor = _posixshmem.shm_open(name, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600)
        _posixshmem.shm_unlink(name)
        return descriptor
