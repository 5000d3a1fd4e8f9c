"""OpenSSH's server, as a bastion that lets one key forward to loopback."""

import os
import pwd
import shutil
import stat
from contextlib import contextmanager, suppress

import psutil

from tests.support.servers.programs import conda_environment
from tests.support.servers.server import Server

HOST_KEY_TYPES = ("ed25519", "ecdsa", "rsa")
SETTINGS = {
    "PidFile": "none",
    "StrictModes": "no",  # the temporary folder's parent is open to all
    "PasswordAuthentication": "no",
    "KbdInteractiveAuthentication": "no",
    "PerSourcePenalties": "no",  # tests fail to log in on purpose
    "LogLevel": "DEBUG1",
}


def find_openssh():
    """Not the system's, whose package would start a service."""
    return conda_environment("openssh")


class Sshd(Server):
    """It logs in only the user that it runs as."""

    def __init__(self):
        super().__init__()
        self.programs = find_openssh()
        user = pwd.getpwuid(os.geteuid())
        # As root it would need an account and a folder of its own, and `nobody` may be locked.
        if user.pw_uid == 0:
            user = pwd.getpwnam("daemon")
            self._account = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        self.user = user.pw_name

    def prepare(self):
        if self._account and not all(
            p.stat().st_mode & stat.S_IXOTH for p in self.programs.parents
        ):
            self.programs = shutil.copytree(self.programs, self.folder / "openssh", symlinks=True)
        for kind in HOST_KEY_TYPES:
            self.new_key(f"host_{kind}", "-t", kind, *["-b", "2048"] * (kind == "rsa"))
        self.host_key = self.public_key("host_ed25519")
        self.write_file("authorized_keys", "")
        self.private_key = self.new_key("user")
        self.authorize(self.public_key("user"))

    def command(self):
        settings = SETTINGS | {
            "ListenAddress": f"{self.host}:{self.port}",
            "AuthorizedKeysFile": self.folder / "authorized_keys",
            "SshdSessionPath": self.programs / "libexec" / "sshd-session",
            "SshdAuthPath": self.programs / "libexec" / "sshd-auth",
        }
        options = [f"-o{name}={value}" for name, value in settings.items()]
        keys = [f"-h{self.folder}/host_{kind}" for kind in HOST_KEY_TYPES]
        return [self.programs / "bin" / "sshd", "-D", "-e", "-f/dev/null", *options, *keys]

    def tunnel(self, **changes):
        """The `ssh` field of a connection."""
        address = {"host": self.host, "port": self.port, "user": self.user}
        return address | {"private_key": self.private_key, "host_key": self.host_key} | changes

    def new_key(self, name, *options):
        """The private key's text. The options are those of ssh-keygen."""
        keygen = self.programs / "bin" / "ssh-keygen"
        passphrase = [] if "-N" in options else ["-N", ""]
        self.run(keygen, "-q", "-f", self.folder / name, *passphrase, *options)
        return (self.folder / name).read_text()

    def public_key(self, name):
        return (self.folder / f"{name}.pub").read_text()

    def authorize(self, line):
        with (self.folder / "authorized_keys").open("a") as keys:
            keys.write(line)

    def connection_count(self):
        return self.log().count("Forked child")

    def login_count(self):
        return self.log().count("Accepted publickey")

    def channel_count(self):
        return self.log().count("server_request_direct_tcpip")

    def sessions(self):
        """The processes that serve its clients. They would outlive the listener."""
        return self.process.children(recursive=True) if self._watchdog else []

    @contextmanager
    def frozen(self, processes):
        """They keep their sockets open and answer nothing, as behind a firewall that drops."""
        _each(processes, psutil.Process.suspend)
        try:
            yield
        finally:
            _each(processes, psutil.Process.resume)

    def drop_sessions(self):
        _each(self.sessions(), psutil.Process.kill)

    def kill(self):
        with suppress(ValueError, psutil.Error):  # it never started
            self.drop_sessions()
        super().kill()


def _each(processes, action):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            action(process)
