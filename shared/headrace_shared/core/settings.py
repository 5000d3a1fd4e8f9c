"""What every service reads from the environment. Each adds its own settings in a subclass."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from headrace_shared.core.services import DEFAULT_DATA_DIR, DEFAULT_PORTS, Service

MB = 1024 * 1024
SHORTEST_KEY = 16
DEFAULT_LEASE_SECONDS = 10


def _local_url(service: Service) -> str:
    return f"http://127.0.0.1:{DEFAULT_PORTS[service]}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="HEADRACE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    service_key: SecretStr = Field(
        min_length=SHORTEST_KEY,
        description="Signs calls between services. The same long random text for all five.",
    )
    data_dir: Path = Field(
        DEFAULT_DATA_DIR, description="Where the SQLite files and the generated keys live."
    )
    database_url: SecretStr | None = Field(
        None, description="A `postgresql://` URL for Headrace's own state. Without it, SQLite."
    )
    redis_url: SecretStr | None = Field(
        None, description="A `redis://` URL for caches and rate limits. Without it, the process."
    )
    advertise_url: str = Field(
        "", description="Where other replicas reach this one. By default, its host name and port."
    )
    lease_seconds: float = Field(
        DEFAULT_LEASE_SECONDS,
        ge=2,
        le=60,
        description="How long a replica may be silent before the others take over its work. A "
        "call to a frozen service fails after about twice this. The same for all replicas.",
    )
    catalog_url: str = Field(_local_url("catalog"), description="Where the catalog listens.")
    query_runner_url: str = Field(
        _local_url("query-runner"), description="Where the query runner listens."
    )
    stream_window_url: str = Field(
        _local_url("stream-window"), description="Where the stream window listens."
    )
    ingest_writer_url: str = Field(
        _local_url("ingest-writer"), description="Where the ingest writer listens."
    )
    max_body_mb: int = Field(16, gt=0, description="The largest JSON request. More is a 413.")
    max_json_depth: int = Field(
        64, ge=16, le=200, description="How deep a JSON request may nest. More is a 422."
    )
    max_list_length: int = Field(
        100_000, gt=0, description="The items of one list or object in a request. More is a 422."
    )
    max_json_values: int = Field(
        500_000,
        gt=0,
        description="All the values in a JSON request, or the messages in one post. More is a 413.",
    )
    body_memory_mb: int = Field(
        512,
        gt=0,
        description="For the requests that a service is handling. One user gets half, and "
        "further large requests wait.",
    )
    max_upload_mb: int = Field(
        2048, gt=0, description="The largest file that can be uploaded. More is a 413."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`debug`, `info`, `warning` or `error`."
    )

    def url_of(self, service: Service) -> str:
        url: str = getattr(self, f"{service.replace('-', '_')}_url")
        return url.rstrip("/")
