"""`fkshard play`."""


def play() -> None:
    """Play a game in the terminal."""
