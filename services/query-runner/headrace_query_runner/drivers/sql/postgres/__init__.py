"""PostgreSQL and the products that use its protocol."""
