"""Dou Dizhu: `game` has the rules of a deal, `plays` what beats what, and `bot` a player."""

from .game import doudizhu
from .plays import legal_plays

__all__ = ["doudizhu", "legal_plays"]
