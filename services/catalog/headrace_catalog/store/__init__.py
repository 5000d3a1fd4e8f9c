"""The catalog's tables, and the encryption of secrets in them."""
