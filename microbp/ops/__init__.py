"""The operations on whole arrays, and their derivative rules. Nothing here knows of nodes."""
