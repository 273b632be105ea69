"""Listeners, tokens and limits. It speaks to the rest in connection ids and bytes."""
