"""The names of the five services, their default ports and the default data folder."""

from pathlib import Path
from typing import Literal

Service = Literal["gateway", "catalog", "query-runner", "stream-window", "ingest-writer"]

DEFAULT_PORTS: dict[Service, int] = {
    "gateway": 8080,
    "catalog": 8081,
    "query-runner": 8082,
    "stream-window": 8083,
    "ingest-writer": 8084,
}
SERVICES = tuple(DEFAULT_PORTS)
INNER_SERVICES = SERVICES[1:]
DEFAULT_DATA_DIR = Path("headrace-data")
