"""The gateway: connections, lobby, directory, journal and fleet. No name in it is public API."""
