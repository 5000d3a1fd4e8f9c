"""A client that keeps one kind of work going, and judges every reply that it gets."""

import threading
import traceback

import httpx

from tests.support.api import Api
from tests.support.headrace import ADMIN_TOKEN

# Well above the longest freeze, which a request may have to sit out.
HANGING_AFTER_SECONDS = 120


class TryAgain(Exception):
    """Headrace said that it could not do it, or the connection broke. Neither is wrong."""


class Load:
    """A subclass gives `step` and `verify`. A step that returns was a full success."""

    pause_seconds = 0.25

    def __init__(self, url):
        self.api = Api(url, ADMIN_TOKEN)
        self.api.timeout = HANGING_AFTER_SECONDS
        self.successes = 0
        self.retries = 0
        self.last_retry_cause = None
        self.wrongs = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat)

    def step(self):
        raise NotImplementedError

    def verify(self):
        """Once the faults are over and the load has stopped. It is repeated until it passes."""
        raise NotImplementedError

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.api.close()

    def __str__(self):
        return (
            f"{type(self).__name__}: {self.successes} successes, {self.retries} retries "
            f"(the last: {self.last_retry_cause})"
        )

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def ask(self, method, path, *, may_be=(), **options):
        """The reply's JSON. Only a 503, or a status in `may_be`, is a fair refusal."""
        try:
            reply = self.api.request(method, f"/v1/{path}", **options)
        except httpx.TimeoutException:
            raise AssertionError(f"{method} {path} hung") from None
        except httpx.TransportError as error:
            raise TryAgain(repr(error)) from None
        if reply.status_code in (503, *may_be):
            assert reply.status_code != 503 or "Retry-After" in reply.headers
            raise TryAgain(reply.json()["detail"])
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json()

    def _repeat(self):
        while not self._stopping.wait(self.pause_seconds):
            try:
                self.step()
                self.successes += 1
            except TryAgain as cause:
                self.retries, self.last_retry_cause = self.retries + 1, cause
            except Exception:
                self.wrongs.append(traceback.format_exc())
