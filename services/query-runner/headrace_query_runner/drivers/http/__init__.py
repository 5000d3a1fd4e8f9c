"""What drivers that speak HTTP share: the base URL's fence, retries, and reading JSON."""
