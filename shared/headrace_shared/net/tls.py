"""TLS from the PEM text that a connection holds."""

import functools
import secrets
import ssl
import tempfile

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from pydantic import SecretStr

from headrace_shared.models.connections.sql import TlsMode


class UnusableKey(Exception):
    """The message is for the user, and contains no part of the key."""


def client_context(
    ca_certificate: str | None, client_certificate: str | None, client_key: SecretStr | None
) -> ssl.SSLContext:
    """Checks the server's certificate and name. Raises `UnusableKey`."""
    context = ssl.create_default_context(cadata=ca_certificate and _pem_only(ca_certificate))
    if client_certificate:
        _load_identity(context, _pem_only(client_certificate), client_key)
    return context


@functools.lru_cache(maxsize=256)  # loading the system's authorities takes tens of milliseconds
def context_for(
    mode: TlsMode,
    authority: str | None,
    certificate: str | None = None,
    key: SecretStr | None = None,
) -> ssl.SSLContext:
    context = client_context(authority, certificate, key)
    context.check_hostname = mode == "verify-full"
    if not mode.startswith("verify"):
        context.verify_mode = ssl.CERT_NONE
    return context


def _pem_only(certificates: str) -> str:
    """Strips the comments from a bundle, because `ssl` accepts only ASCII."""
    parsed = x509.load_pem_x509_certificates(certificates.encode())
    return "".join(each.public_bytes(serialization.Encoding.PEM).decode() for each in parsed)


def _load_identity(context: ssl.SSLContext, certificate: str, key: SecretStr | None) -> None:
    try:
        pem = key.get_secret_value().encode() if key else b""
        private_key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise UnusableKey(
            "`client_key` must be a private key as PEM, with no passphrase."
        ) from None
    # `ssl` reads a key only from a file, so write it encrypted with a throwaway passphrase.
    passphrase = secrets.token_hex().encode()
    encrypted = private_key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(passphrase),
    )
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(encrypted + certificate.encode())
        try:
            context.load_cert_chain(file.name, password=passphrase)
        except ssl.SSLError:
            raise UnusableKey("`client_key` is not the key of `client_certificate`.") from None
