"""Features that give away what is to be predicted. A study stops until the user settles each."""

from gcnlab.data.leaks.suspects import find_leaks, refuse_suspects

__all__ = ["find_leaks", "refuse_suspects"]
