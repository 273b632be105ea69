"""The bundled games, written on the public API alone."""
