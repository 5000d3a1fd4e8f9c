"""`headrace backup` and `headrace restore`. They open Headrace's storage, and not its API."""
