"""The lines of `headrace status` for connections that rely on `allow_plaintext`."""

from headrace_cli.client import Client

_RISK = "may send its credential without verified TLS"
_DETAILS = {"allowed": _RISK, "inherited": f"{_RISK}, as it did before the upgrade"}


def plaintext_lines(client: Client) -> list[tuple[str, str, str, str]]:
    """Kind, name, state and detail. Only an admin gets any, as others see no such field."""
    return [
        ("connection", each["name"], "plaintext", _DETAILS[use])
        for each in client.items("/v1/connections")
        if (use := each.get("plaintext_use"))
    ]
