"""An async client."""
