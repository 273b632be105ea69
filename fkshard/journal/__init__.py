"""A room as a function of its journal: records, digests and checked replay. Internal."""
