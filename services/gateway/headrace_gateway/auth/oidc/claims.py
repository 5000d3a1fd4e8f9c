"""What verified claims say about a person. No I/O."""

import re
from collections.abc import Mapping
from typing import Any

from headrace_shared.core.errors import Forbidden
from headrace_shared.models.internal.sign_ins import Person

Claims = Mapping[str, Any]

LONGEST_TEXT = 255  # OpenID Connect's own limit for a subject
USERNAME_CLAIMS = ("preferred_username", "email", "name")
# Not `isprintable`, which refuses the spaces and joiners of many languages.
_TEXT = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


def person_of(claims: Claims, groups_claim: str, admin_group: str | None) -> Person:
    subject = claims["sub"]
    if not (_is_text(subject) and len(subject) <= LONGEST_TEXT):
        raise _unusable(f"The provider's `sub` is not text of 1 to {LONGEST_TEXT} characters.")
    groups = _groups(claims, groups_claim)
    return Person(
        issuer=claims["iss"],
        subject=subject,
        username=next(iter(_texts(claims, *USERNAME_CLAIMS)), ""),
        description=", ".join(_texts(claims, "name", "email")),
        groups=groups,
        admin=admin_group in groups,
    )


def is_complete(claims: Claims, groups_claim: str) -> bool:
    """Some providers put a name or the groups only in their userinfo."""
    return _value(claims, groups_claim) is not None and bool(_texts(claims, *USERNAME_CLAIMS))


def _groups(claims: Claims, name: str) -> list[str]:
    if name == "email" and claims.get("email_verified") is not True:
        return []  # people can often type any address into their own profile
    match _value(claims, name):
        case None if _is_left_out(claims, name):
            raise _unusable(
                f"The provider left out your `{name}`, as Entra ID does above 200 groups. An admin "
                "can have it send only the groups that are assigned to Headrace."
            )
        case None:  # as many providers say "no groups"
            return []
        case str(one):
            return [one] if _is_text(one) else []
        case list(several) if all(isinstance(each, str) for each in several):
            return list(filter(_is_text, several))
    raise _unusable(
        f"The provider's `{name}` is not a list of names. An admin should check "
        "HEADRACE_OIDC_GROUPS_CLAIM."
    )


def _is_left_out(claims: Claims, name: str) -> bool:
    is_flagged = name == "groups" and claims.get("hasgroups")
    return bool(is_flagged or _value(claims, f"_claim_names.{name}"))


def _value(claims: Any, name: str) -> Any:
    """A claim with exactly this name, or else one at this path, as in `realm_access.roles`."""
    if not isinstance(claims, Mapping):
        return None
    outer, dot, inner = name.partition(".")
    return claims.get(name) if name in claims or not dot else _value(claims.get(outer), inner)


def _texts(claims: Claims, *names: str) -> list[str]:
    return [claims[name][:LONGEST_TEXT] for name in names if _is_text(claims.get(name))]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(_TEXT.fullmatch(value))


def _unusable(detail: str) -> Forbidden:
    return Forbidden(detail, code="unusable_claims")
