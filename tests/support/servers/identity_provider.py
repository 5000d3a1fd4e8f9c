"""A real OpenID Connect provider, npm's `oidc-provider`, and a gateway that uses it."""

import hashlib
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from joserfc.jwk import RSAKey

from tests.support.api import Api
from tests.support.headrace import Replica, unique_name
from tests.support.servers.programs import fetch_once, find_program, run_fetcher
from tests.support.servers.server import Server

SOURCE = Path(__file__).with_name("oidc_provider")
CLIENT_ID = "headrace"
CLIENT_SECRET = "client+secret/for%tests:only-0123456789"
ADMIN_GROUP = "Headrace Admins"


def find_modules():
    def install(folder):
        shutil.copytree(SOURCE, folder)
        run_fetcher("oidc-provider", "npm", "ci", "--prefix", folder)

    version = hashlib.sha256((SOURCE / "package-lock.json").read_bytes()).hexdigest()[:8]
    return fetch_once(f"oidc-provider-{version}", install) / "node_modules"


def new_key():
    return RSAKey.generate_key(2048, auto_kid=True)


class IdentityProvider(Server):
    """Add to `redirect_uris` before it starts."""

    def __init__(self):
        super().__init__()
        self._node = find_program("node", conda_package="nodejs")
        self._modules = find_modules()
        self._accounts, self._changes = {}, {}
        self.issuer = f"http://{self.host}:{self.port}"
        self.key = new_key()
        self.redirect_uris = []
        self.settings = {
            "OIDC_ISSUER": self.issuer,
            "OIDC_CLIENT_ID": CLIENT_ID,
            "OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "OIDC_ADMIN_GROUP": ADMIN_GROUP,
        }

    def prepare(self):
        shutil.copy(SOURCE / "provider.js", self.folder / "provider.mjs")
        (self.folder / "node_modules").symlink_to(self._modules)

    def command(self):
        return [self._node, self.folder / "provider.mjs", self._write_orders()]

    def account(self, subject=None, *, userinfo=None, **claims):
        """Adds or replaces an account. `claims` go in its ID token. Gives its subject."""
        subject = subject or unique_name()
        claims = {"preferred_username": subject} | claims
        self._accounts[subject] = {"id_token": claims, "userinfo": userinfo or {}}
        self._write_orders()
        return subject

    @contextmanager
    def changing(self, path, **fields):
        """Overrides fields of the JSON at a path, since a real provider makes no such mistakes."""
        self._changes[path] = fields
        self._write_orders()
        try:
            yield
        finally:
            del self._changes[path]
            self._write_orders()

    def visit(self, url, **answer):
        """Fills in the sign-in page as a browser would. Gives the address that it leads back to."""
        with Api(self.issuer) as browser:
            page = browser.get(url).headers["location"]
            resume = browser.get(page, params=answer).headers["location"]
            return browser.get(resume).headers["location"]

    def _write_orders(self):
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        orders = {
            "issuer": self.issuer,
            "port": self.port,
            "client": client | {"redirect_uris": self.redirect_uris},
            "keys": [self.key.as_dict(private=True)],
            "accounts": self._accounts,
            "changes": self._changes,
        }
        return self.write_file("draft.json", json.dumps(orders)).replace(
            self.folder / "orders.json"
        )


class SignOnGateway(Replica):
    """One more gateway of a running Headrace, which saves starting all five services."""

    def __init__(self, headrace, provider, **settings):
        super().__init__("gateway", headrace.child("gateway").environ())
        settings = provider.settings | {"PUBLIC_URL": self.url} | settings
        self._environment |= {f"HEADRACE_{key}": str(value) for key, value in settings.items()}
        provider.redirect_uris.append(f"{self.url}/auth/callback")
