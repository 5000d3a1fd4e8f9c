"""A command's use of the Python client, whose errors become messages and exit statuses."""

from collections.abc import Iterator
from contextlib import contextmanager

from headrace import ConnectionLost, HeadraceError, UsageError
from headrace.api import Api
from headrace.endpoint import Endpoint
from headrace.errors import NoToken
from headrace_cli.terminal import Exit, fail


@contextmanager
def connected(url: str | None = None, token: str | None = None) -> Iterator[Api]:
    """`url` is for a server that this command started, which no proxy could reach."""
    with _reporting_errors(), Api(Endpoint.of(url, token, trust_env=url is None)) as api:
        yield api


@contextmanager
def anonymous() -> Iterator[Api]:
    with _reporting_errors(), Api(Endpoint.anonymous()) as api:
        yield api


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except NoToken:
        fail("Set HEADRACE_TOKEN to your token, or run `headrace login`.", Exit.USAGE)
    except UsageError as error:
        fail(str(error), Exit.USAGE)
    except ConnectionLost:
        fail("The connection to Headrace broke off, so any output above is not whole.")
    except HeadraceError as error:
        fail(str(error))
