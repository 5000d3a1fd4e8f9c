"""REST APIs that answer in JSON."""

from headrace_query_runner.drivers.http.rest.driver import RestDriver

__all__ = ["RestDriver"]
