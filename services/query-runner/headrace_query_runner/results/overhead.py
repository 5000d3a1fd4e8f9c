"""What a run's objects cost beside its rows, so that the result memory covers them too."""

from headrace_shared.models.runs import RunRecord

BYTES_PER_RUN = 16 * 1024
BYTES_PER_HOST_UNDER_WAY = 4096  # its member, its target, its answer, and an Arrow table
BYTES_PER_HOST_ENDED = 1280
BYTES_PER_ERROR = 640


def bytes_under_way(record: RunRecord, host_count: int) -> int:
    return _bytes_without_hosts(record) + BYTES_PER_HOST_UNDER_WAY * host_count


def bytes_once_ended(record: RunRecord) -> int:
    errors = sum(BYTES_PER_ERROR + len(host.error.detail) for host in record.hosts if host.error)
    return _bytes_without_hosts(record) + BYTES_PER_HOST_ENDED * len(record.hosts) + errors


def _bytes_without_hosts(record: RunRecord) -> int:
    return BYTES_PER_RUN + 4 * len(record.request.model_dump_json())
