"""The client's end of a tunnel. It is apart from `relay`, which imports asyncssh."""

import socket


class TunnelSocket(socket.socket):
    """It simply ends when the bastion is lost, as it does when the host closes it.

    That matters where the end of the connection marks the end of a reply, as it may in HTTP.
    """

    is_cut = False
    """Set before the end can be read, if the host had not closed it."""
