"""Installed fonts for the characters that a text's own font lacks, such as Chinese and Japanese."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, findfont, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def add_fallbacks(text: Text) -> None:
    if text.get_text().isascii():
        return
    font, missing = text.get_fontproperties().copy(), frozenset(text.get_text()) - {"\n"}
    families = list(font.get_family())
    for family in families:
        font.set_family(family)
        missing -= _drawn(findfont(font), missing)
    text.set_fontfamily([*families, *_families_for(missing)])


def _families_for(missing: frozenset[str]) -> tuple[str, ...]:
    """The family that has most of the characters, then those for the rest."""
    if not missing:
        return ()
    drawn = {font.name: _drawn(font.fname, missing) for font in installed_fonts()}
    best = max(drawn, key=lambda name: len(drawn[name]))
    return (best, *_families_for(missing - drawn[best])) if drawn[best] else ()


@cache
def installed_fonts() -> list[FontEntry]:
    """The most regular face of each family, those without serifs first."""
    # Matplotlib lists the fonts on its first run, and never notices one that is installed later.
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(path)

    def oddness(font: FontEntry) -> tuple[bool, bool, bool, str]:
        return font.style != "normal", font.weight not in (400, "normal"), "Sans" not in font.name, font.name

    faces: dict[str, FontEntry] = {}
    for font in sorted(fontManager.ttflist, key=oddness):
        if "lastresort" not in Path(font.fname).name.lower():  # it has a box for every character
            faces.setdefault(font.name, font)
    return list(faces.values())


@cache
def _drawn(path: str, characters: frozenset[str]) -> frozenset[str]:
    try:
        font = FT2Font(path)
    except OSError, RuntimeError:  # removed since it was listed
        return frozenset()
    return frozenset(character for character in characters if font.get_char_index(ord(character)))
