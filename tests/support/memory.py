"""A memory limit of the operating system, on a process that is already running."""

import re
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

MB = 1024 * 1024
# Stacks of new threads and allocators' reserves count towards the limit without being used.
RESERVED_MB = 256


@contextmanager
def memory_limit(pid, *, extra_mb):
    """The process must get through the block with this much more memory than it has now.

    The kernel refuses allocations past the limit. As it also counts address space that is only
    reserved, the peak of resident memory is checked too.
    """
    process = psutil.Process(pid)
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    resident_mb, before = _status_mb(pid, "VmRSS"), process.rlimit(psutil.RLIMIT_DATA)
    limit_mb = _status_mb(pid, "VmData") + extra_mb + RESERVED_MB
    process.rlimit(psutil.RLIMIT_DATA, (limit_mb * MB, before[1]))
    try:
        yield
        assert process.is_running(), "the process ended under its memory limit"
        grown_mb = _status_mb(pid, "VmHWM") - resident_mb
        assert grown_mb <= extra_mb, f"it took {grown_mb} MB more, and may take {extra_mb}"
    finally:
        with suppress(psutil.NoSuchProcess):
            process.rlimit(psutil.RLIMIT_DATA, before)


def _status_mb(pid, field):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) // 1024
