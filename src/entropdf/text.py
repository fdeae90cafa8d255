"""Text made fit to show."""

import re

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal, or reverse the text around them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def listed(texts: list[str], most: int = 8) -> str:
    return ", ".join(texts[:most]) + ", ..." * (len(texts) > most)
