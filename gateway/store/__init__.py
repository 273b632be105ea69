"""All durable state, behind one small interface."""
