"""The look that all pictures share, set on each object so that Matplotlib's global state is left alone."""

import textwrap
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text

from entropdf.plots.fonts import add_fallbacks
from entropdf.text import printable

FIT = "#0b5cad"
BAND = "#9cc3e8"
BARS = "#d5d9de"
POINTS = "#454c54"
ACCENT = "#c2510a"
CONTOURS = {0.99: "#7fb0de", 0.9: "#3d86c9", 0.5: "#083d73"}  # the mass inside, and the colour
LEVEL = 0.9
BAND_LABEL = f"{LEVEL:.0%} band"
DPI = 170
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": 9}
NO_MARKUP: dict[str, Any] = {"parse_math": False, "usetex": False}


class Picture(Figure):
    def draw(self, renderer: RendererBase) -> None:
        for text in self.findobj(Text):
            add_fallbacks(text)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """A notebook shows a plain `Figure` only once pyplot has been started."""
        self.savefig(buffer := BytesIO(), format="png", dpi=DPI)
        return buffer.getvalue()


def new_figure(width: float, height: float) -> Picture:
    return Picture((width, height), dpi=DPI, layout="constrained")


def shortened(text: str, length: int) -> str:
    """On one line. Long labels often differ only at their ends, so the middle goes."""
    text = " ".join(printable(text).split())
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - (length + 1) // 2 :]}"


def label(axes: Axes, x: str = "", y: str = "", width: int = 60, size: float = 10) -> None:
    """Name the axes, in plain text whatever the names hold."""
    for setter, text in ((axes.set_xlabel, x), (axes.set_ylabel, y)):
        wrapped = textwrap.fill(printable(text), width, max_lines=3, placeholder="…")
        setter(wrapped, fontsize=size, **NO_MARKUP)
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set_fontsize(size - 1)
    axes.tick_params(labelsize=size - 1, which="both")


def legend_entries(*panels: Axes) -> dict[str, Any]:
    return {
        text: handle
        for axes in panels
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }


def legend_above(figure: Figure, *panels: Axes) -> None:
    """One legend, outside the panels, where it can hide nothing."""
    entries = legend_entries(*panels)
    columns = len(entries) if len(entries) <= figure.get_figwidth() / 1.6 else -(-len(entries) // 2)
    figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns, **LEGEND)
