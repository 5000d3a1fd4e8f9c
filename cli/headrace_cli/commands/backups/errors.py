"""Why a backup or a restore was not made."""


class Refused(Exception):
    """Its text names the cause and the remedy, and has no secret."""
