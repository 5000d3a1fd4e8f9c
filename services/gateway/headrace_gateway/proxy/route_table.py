"""Which service answers a request, by the services' own OpenAPI documents."""

import re
from collections.abc import Mapping
from typing import Any

from headrace_shared.core.errors import MethodNotAllowed, NotFound
from headrace_shared.core.services import Service

OpenApi = dict[str, Any]


class RouteTable:
    def __init__(self, documents: Mapping[Service, OpenApi]) -> None:
        self._routes = [
            (_pattern(path), {method.upper() for method in operations}, service)
            for service, document in documents.items()
            for path, operations in document["paths"].items()
            if path.startswith("/v1/")
        ]

    def service_for(self, method: str, path: str) -> Service:
        """`path` is decoded, as the service will see it."""
        if not {".", ".."}.isdisjoint(path.split("/")):
            raise NotFound("A path may not have '.' or '..' as a part.")
        allowed: set[str] = set()
        for pattern, methods, service in self._routes:
            if pattern.fullmatch(path):
                if method in methods:
                    return service
                allowed |= methods
        if allowed:
            raise MethodNotAllowed.only(allowed)
        raise NotFound("There is no such route. /docs lists them all.")


def _pattern(template: str) -> re.Pattern[str]:
    """A parameter is one segment. The one named `path`, a file's, may be several."""
    segments = [
        ".+" if segment == "{path}" else "[^/]+" if segment[:1] == "{" else re.escape(segment)
        for segment in template.split("/")
    ]
    return re.compile("/".join(segments))
