"""The admin port: the operator's API and console, health checks and metrics."""
