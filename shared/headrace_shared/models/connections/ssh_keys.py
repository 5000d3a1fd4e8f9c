"""Reads SSH keys in the forms in which people paste them. No error quotes its input."""

import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

PrivateKey = ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

_PUBLIC_KEY = re.compile(r"(?<![\w-])(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+)\s+(AAAA[\w+/=]+)")
_GIVE_A_HOST_KEY = (
    "Give the bastion's Ed25519, ECDSA or RSA public key, such as 'ssh-ed25519 AAAA…', as a probe, "
    "ssh-keyscan or its .pub file shows it"
)


def plain_host_keys(text: str) -> str:
    """A line of type and key for each line of a .pub file or of ssh-keyscan's output."""
    if "PRIVATE KEY" in text:
        raise ValueError(f"This is a private key. {_GIVE_A_HOST_KEY}")
    lines = (line.strip() for line in text.removeprefix("\ufeff").splitlines())
    keys = {_plain_host_key(line) for line in lines if line and not line.startswith("#")}
    if not keys:
        raise ValueError(_GIVE_A_HOST_KEY)
    return "\n".join(sorted(keys))  # ssh-keyscan's order varies


def _plain_host_key(line: str) -> str:
    if line.startswith("@"):
        raise ValueError(f"A @revoked or @cert-authority line is no host's key. {_GIVE_A_HOST_KEY}")
    if not (found := _PUBLIC_KEY.search(line)):
        mistake = "This is only a fingerprint. " if "SHA256:" in line else ""
        raise ValueError(mistake + _GIVE_A_HOST_KEY)
    key = " ".join(found.groups())
    try:
        serialization.load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm, NotImplementedError):
        raise ValueError("The key is cut short or damaged. Copy all of it, on one line") from None
    return key


def load_private_key(text: str) -> PrivateKey:
    """Raises `ValueError`."""
    if "PRIVATE KEY-----" not in text:
        raise ValueError(_why_no_private_key(text))
    is_openssh = "OPENSSH PRIVATE KEY" in text
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        # Only admins give keys, and checking RSA's primes would add 50 ms or more to every run.
        key = load(text.encode(), password=None, unsafe_skip_rsa_key_validation=True)
    except TypeError:
        raise ValueError(
            "The key has a passphrase. Give a copy without one, made with `ssh-keygen -p`"
        ) from None
    except (ValueError, NotImplementedError):
        raise ValueError(
            "The key is cut short or damaged. Copy the whole file, from -----BEGIN to the end"
        ) from None
    except UnsupportedAlgorithm:
        key = None
    if not isinstance(key, PrivateKey):
        raise ValueError("Give an Ed25519, ECDSA or RSA key that needs no hardware token")
    return key


def _why_no_private_key(text: str) -> str:
    if _PUBLIC_KEY.search(text) or "PUBLIC KEY" in text:
        return "This is a public key. Give the private one: the file without .pub"
    if "PuTTY-User-Key-File" in text:
        return "This is PuTTY's format. Export it as an OpenSSH key with PuTTYgen"
    return "Give the text of the key's file, from -----BEGIN on, and not its path"
