"""Names in scripts that Matplotlib's own font lacks."""

from io import BytesIO

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import entropdf
from entropdf.plots import fonts


def write_font(path, characters):
    """Every character is the same triangle."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    pen.lineTo((400, 700))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (900, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": path.stem})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.fixture
def two_new_fonts(tmp_path, monkeypatch):
    """Installed since Matplotlib listed its fonts. Neither has every character."""
    paths = [write_font(tmp_path / "Han.ttf", "温度"), write_font(tmp_path / "Kana.ttf", "はいえ")]
    own = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    fonts.installed_fonts.cache_clear()
    yield
    fonts.installed_fonts.cache_clear()


@pytest.mark.filterwarnings("error:Glyph")
def test_names_and_levels_are_drawn_in_a_font_that_has_them(two_new_fonts):
    data = {"温度 はい": np.repeat(["はい", "いいえ"], 9)}
    figure = entropdf.plot(entropdf.fit(data), data)
    figure.savefig(BytesIO(), format="png", dpi=30)
    labels = figure.axes[0].xaxis.label, figure.axes[0].yaxis.label
    assert any({"Han", "Kana"} < set(label.get_fontfamily()) for label in labels)
