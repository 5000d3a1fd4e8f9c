"""The settings that all services share. Each service adds its own in a subclass."""

import os
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError
from pydantic_settings import BaseSettings, SettingsConfigDict

from headrace_shared.core.secret_files import FILE_SUFFIX, SecretFileError, secret_setting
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
        description="Signs calls between services. Give all five the same long random string.",
    )
    data_dir: Path = Field(
        DEFAULT_DATA_DIR, description="The folder for SQLite files and generated keys."
    )
    database_url: SecretStr | None = Field(
        None, description="A `postgresql://` URL for Headrace's own state. By default, SQLite."
    )
    redis_url: SecretStr | None = Field(
        None, description="A `redis://` URL for caches and rate limits. By default, in memory."
    )
    advertise_url: str = Field(
        "", description="The URL of this replica for the others. By default, its host and port."
    )
    lease_seconds: float = Field(
        DEFAULT_LEASE_SECONDS,
        ge=2,
        le=60,
        description="How long a replica may be unresponsive before others take over its work. A "
        "call to a frozen service fails after about twice this. Use one value for all replicas.",
    )
    catalog_url: str = Field(_local_url("catalog"), description="The catalog's URL.")
    query_runner_url: str = Field(_local_url("query-runner"), description="The query runner's URL.")
    stream_window_url: str = Field(
        _local_url("stream-window"), description="The stream window's URL."
    )
    ingest_writer_url: str = Field(
        _local_url("ingest-writer"), description="The ingest writer's URL."
    )
    max_body_mb: int = Field(16, gt=0, description="The largest JSON body. Larger ones get a 413.")
    max_json_depth: int = Field(
        64, ge=16, le=200, description="How deeply a JSON body may nest. Deeper ones get a 422."
    )
    max_list_length: int = Field(
        100_000, gt=0, description="The most items in one JSON list or object. More get a 422."
    )
    max_json_values: int = Field(
        500_000,
        gt=0,
        description="The most values in a JSON body, or messages in one post. More get a 413.",
    )
    body_memory_mb: int = Field(
        512,
        gt=0,
        description="The memory for request bodies in each service. One user may use half. When "
        "it is full, large requests wait.",
    )
    max_upload_mb: int = Field(
        2048, gt=0, description="The largest file that can be uploaded. Larger ones get a 413."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`debug`, `info`, `warning` or `error`."
    )

    @classmethod
    def secret_names(cls) -> list[str]:
        """Each of these settings also has a `_FILE` form."""
        types = {name: field.annotation for name, field in cls.model_fields.items()}
        return [name for name, kind in types.items() if SecretStr in (kind, *get_args(kind))]

    @model_validator(mode="before")
    @classmethod
    def _with_secrets_from_files(cls, given: dict[str, Any]) -> dict[str, Any]:
        found, errors = {}, []
        for name in cls.secret_names():
            try:
                if secret := secret_setting(f"HEADRACE_{name.upper()}", os.environ):
                    found[name] = secret
            except SecretFileError as error:
                problem = PydanticCustomError("secret_file", "{cause}", {"cause": str(error)})
                errors.append(InitErrorDetails(type=problem, loc=(name + FILE_SUFFIX,), input=None))
        if errors:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return found | given

    def url_of(self, service: Service) -> str:
        url: str = getattr(self, f"{service.replace('-', '_')}_url")
        return url.rstrip("/")
