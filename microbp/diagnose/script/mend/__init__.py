"""Search for a small edit after which a wrong script passes the check."""
