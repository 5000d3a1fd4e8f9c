"""The sockets themselves, in this process, through OpenSSH's own server."""

import asyncio
import contextlib
import hashlib
import random

import pytest

from headrace_shared.models.connections.ssh import SshTunnel
from headrace_shared.net.ssh import bastion
from headrace_shared.net.ssh.failures import TunnelError
from headrace_shared.net.ssh.relay import WINDOW_BYTES, _SocketEnd
from headrace_shared.net.ssh.tunnels import logging_in_anew, open_socket
from tests.support.waiting import eventually_async

pytestmark = pytest.mark.slow

BLOCK = random.Random(1).randbytes(2**20)


@contextlib.asynccontextmanager
async def connected(sshd, serve):
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        with logging_in_anew():
            opened = await open_socket(
                SshTunnel(**sshd.tunnel()), *server.sockets[0].getsockname(), 60
            )
            reader, writer = await asyncio.open_unix_connection(sock=opened)
            with contextlib.closing(writer):
                yield reader, writer
    await eventually_async(lambda: not sshd.sessions())


async def test_a_slow_reader_holds_back_the_sender(sshd, monkeypatch):
    ends, made = [], _SocketEnd.connection_made
    monkeypatch.setattr(_SocketEnd, "connection_made", lambda *a: (ends.append(a[0]), made(*a)))

    async def send(_, writer):
        with contextlib.closing(writer):
            for _ in range(24):
                writer.write(BLOCK)
                await writer.drain()

    digest, most_held = hashlib.sha256(), 0
    async with connected(sshd, send) as (reader, _):
        (end,) = ends
        while chunk := await reader.read(65_536):
            digest.update(chunk)
            await asyncio.sleep(0.002)
            if end.channel and not end.transport.is_closing():
                held = sum(len(data) for data, _ in end.channel._recv_buf)
                most_held = max(most_held, held + end.transport.get_write_buffer_size())
    assert digest.digest() == hashlib.sha256(BLOCK * 24).digest()
    assert 0 < most_held <= 3 * WINDOW_BYTES


async def test_more_than_a_window_is_sent_whole(sshd):
    async def answer(reader, writer):
        with contextlib.closing(writer):
            writer.write(hashlib.sha256(await reader.readexactly(8 * len(BLOCK))).digest())

    async with connected(sshd, answer) as (reader, writer):
        writer.write(BLOCK * 8)
        assert await reader.read() == hashlib.sha256(BLOCK * 8).digest()


async def test_an_unused_login_ends(sshd, monkeypatch):
    monkeypatch.setattr(bastion, "IDLE_SECONDS", 0.01)
    (await open_socket(SshTunnel(**sshd.tunnel()), sshd.host, sshd.port, 60)).close()
    await eventually_async(lambda: not sshd.sessions())


async def test_nothing_is_taken_from_the_home_folder_or_an_agent(sshd, tmp_path, monkeypatch):
    (folder := tmp_path / ".ssh").mkdir()
    (folder / "id_ed25519").write_text(sshd.private_key)
    (folder / "known_hosts").write_text(f"[{sshd.host}]:{sshd.port} {sshd.host_key}")
    (folder / "config").write_text(f"ProxyCommand touch {tmp_path}/proxied\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))
    agent_calls = []

    def mock_agent(_, writer):
        agent_calls.append(writer.close())

    async with await asyncio.start_unix_server(mock_agent, tmp_path / "agent"):
        for changes, code in [
            ({"private_key": None}, "ssh_key_refused"),
            ({"private_key": sshd.new_key("unauthorized")}, "ssh_key_refused"),
            ({"host_key": None}, "ssh_host_key_missing"),
        ]:
            with pytest.raises(TunnelError) as raised:
                await open_socket(SshTunnel(**sshd.tunnel(**changes)), sshd.host, sshd.port, 60)
            assert raised.value.failure.code == code
    assert (agent_calls, (tmp_path / "proxied").exists()) == ([], False)
