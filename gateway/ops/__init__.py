"""The admin port: the operator's API, health checks and metrics."""
