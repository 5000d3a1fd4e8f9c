"""Validates hosts and matches them against `allowed_hosts`, without any DNS lookup."""

import functools
import ipaddress
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator

from headrace_shared.models.base import ShortText

_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_GLOB = re.compile(r"[a-z0-9_.*?\[\]!-]+")
_ADDRESS_GLOB = re.compile(r"[0-9.*?\[\]!-]*[0-9][0-9.*?\[\]!-]*")
_WITH_PORT = re.compile(r"([^:]+|\[[^\]]*:[^\]]*\]):([0-9]{1,5}|\*)")


def plain_host(text: str) -> str:
    """Normalises a name or an address for matching and connecting. Raises `ValueError`."""
    host = text.strip().lower()
    if address := _address(host.removeprefix("[").removesuffix("]")):
        return str(address)
    if not _NAME.fullmatch(host.removesuffix(".")):
        raise ValueError(
            "Give one host name or IP address, not a URL, a socket path or a list. A port goes "
            "in `port`"
        )
    return host


def is_loopback(host: str) -> bool:
    """Judged from the text alone, because what a name resolves to can change."""
    address = _address(host.strip("[]"))
    return address.is_loopback if address else host.lower() == "localhost"


@dataclass(frozen=True)
class HostPattern:
    hosts: str | ipaddress.IPv4Network | ipaddress.IPv6Network
    port: str | None
    """A number, `*`, or None for the connection's own."""

    @property
    def is_loopback(self) -> bool:
        return self.hosts == "localhost" if isinstance(self.hosts, str) else self.hosts.is_loopback

    def matches(self, host: str, port: int, own_port: int) -> bool:
        """`host` is as `plain_host` gives it."""
        if self.port != "*" and port != int(self.port or own_port):
            return False
        address = _address(host)
        if not isinstance(self.hosts, str):
            return address is not None and address in self.hosts
        # Whoever owns evil.example can make 10.0.0.evil.example and shop-1.evil.example. So a
        # pattern of digits takes only addresses, and only a leading `*` stands for several labels.
        if _ADDRESS_GLOB.fullmatch(self.hosts):
            return address is not None and fnmatchcase(host, self.hosts)
        labels, globs = host.removesuffix(".").split("."), self.hosts.split(".")
        if globs[0] == "*":
            labels = labels[-len(globs) :]
        return len(labels) == len(globs) and all(map(fnmatchcase, labels, globs))


@functools.lru_cache(maxsize=20_000)
def host_pattern(text: str) -> HostPattern:
    """Raises `ValueError`."""
    hosts, port = text.strip().lower(), None
    if with_port := _WITH_PORT.fullmatch(hosts):
        hosts, port = with_port.groups()
    if port in (None, "*") or 0 < int(str(port)) < 2**16:
        try:
            return HostPattern(ipaddress.ip_network(hosts.strip("[]"), strict=False), port)
        except ValueError:
            if _GLOB.fullmatch(hosts):
                return HostPattern(hosts.removesuffix("."), port)
    raise ValueError(
        "Give one host, glob or CIDR range, with or without a port, such as *.stores.example, "
        "10.1.0.0/16 or db2:5433"
    )


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return None if "%" in host else ipaddress.ip_address(host)
    except ValueError:
        return None


def _checked_pattern(text: str) -> str:
    host_pattern(text)
    return text


Host = Annotated[ShortText, AfterValidator(plain_host)]
AllowedHost = Annotated[ShortText, AfterValidator(_checked_pattern)]
