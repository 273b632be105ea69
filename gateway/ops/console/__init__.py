"""The host's side of the operator's console. Its routes serve its own page, and are no public API."""
