"""PostgreSQL."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import asyncpg

from tests.support.servers.database import SqlServer
from tests.support.servers.programs import ServerUnavailable, find_program

SETTINGS = {
    "unix_socket_directories": "",
    "max_connections": 300,
    "shared_buffers": "64MB",
    "fsync": "off",
    "min_wal_size": "32MB",  # the data folder may be in memory
    "max_wal_size": "64MB",
    "timezone": "UTC",
}
# The helpers come in by this rule, whatever rules a test sets for Headrace's user.
HELPER_USER = "postgres"
HELPER_RULE = f"host all {HELPER_USER} 127.0.0.0/8 scram-sha-256"


class Postgres(SqlServer):
    """`settings` are those of postgresql.conf, `hba` lines of pg_hba.conf, `tls` an Identity."""

    connection_type = "postgres"
    url_scheme = "postgresql"
    refuses_root = True
    stop_signal = signal.SIGINT  # on SIGTERM it waits for every client to leave
    kill_signal = signal.SIGQUIT  # SIGKILL would leave its children and shared memory behind

    def __init__(
        self,
        *,
        addresses=("127.0.0.1",),
        settings=None,
        tls=None,
        hba=("host all all 127.0.0.0/8 scram-sha-256",),
    ):
        super().__init__()
        self.addresses = list(addresses)
        self.settings = SETTINGS | (settings or {})
        self._tls = tls
        self._hba = hba
        debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._initdb = find_program("initdb", conda_package="postgresql", folders=debian_folders)

    def __enter__(self):
        super().__enter__()
        self.execute(f"create role {self.user} superuser login password '{self.password}'")
        return self

    def prepare(self):
        password_file = self.write_file("password", self.password)
        try:
            self.run(
                *(self._initdb, "--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C"),
                *(f"--username={HELPER_USER}", f"--pwfile={password_file}", "--auth=scram-sha-256"),
            )
        except PermissionError as error:
            reason = f"PostgreSQL refuses root, and the user nobody cannot run {self._initdb}"
            raise ServerUnavailable(reason) from error
        self.write_file("data/pg_hba.conf", "\n".join([HELPER_RULE, *self._hba, ""]))
        if self._tls:
            identity = self.install_identity(self._tls)
            self.settings |= {
                "ssl": "on",
                "ssl_cert_file": identity.certificate,
                "ssl_key_file": identity.key,
                "ssl_ca_file": identity.authority,
            }

    def command(self):
        settings = self.settings | {"port": self.port, "listen_addresses": ",".join(self.addresses)}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [self._initdb.resolve().with_name("postgres"), "-D", "data", *options]

    def environment(self):
        return super().environment() | {"LOCPATH": str(self.folder)}

    def add_locale(self, name, category):
        """Builds one category, such as LC_MONETARY, of a locale such as de_DE. Gives its name."""
        source = self.write_file("locale.def", f'{category}\ncopy "{name}"\nEND {category}\n')
        localedef = [find_program("localedef"), "--force", "--quiet", "--charmap=UTF-8"]
        with suppress(RuntimeError):  # its status is 1 for the categories that are left out
            self.run(*localedef, f"--inputfile={source}", self.folder / f"{name}.utf8")
        return f"{name}.utf8"

    def is_ready(self):
        try:
            return self.execute("select 1")
        except (OSError, asyncpg.CannotConnectNowError):
            return False

    def execute(self, sql, *values, database=None):
        """Values bind to `$1`, `$2` and so on. Several statements at once give no rows."""
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            return thread.submit(asyncio.run, self._execute(sql, values, database)).result()

    async def _execute(self, sql, values, database):
        connection = await asyncpg.connect(
            host=self.host,
            port=self.port,
            user=HELPER_USER,
            password=self.password,
            database=database or "postgres",
            ssl=False,
        )
        try:
            return [tuple(row) for row in await connection.fetch(sql, *values)]
        except asyncpg.PostgresSyntaxError as error:
            if "multiple commands" not in str(error):
                raise
            await connection.execute(sql, *values)
            return []
        finally:
            await connection.close()
