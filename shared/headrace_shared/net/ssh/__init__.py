"""Connections through an SSH bastion. Start at `tunnels.open_socket`."""
