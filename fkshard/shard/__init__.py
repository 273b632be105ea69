"""The worker process that hosts rooms. Internal."""
