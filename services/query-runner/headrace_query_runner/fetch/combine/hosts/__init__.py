"""What each host is asked, and what its answers say about its collations."""
