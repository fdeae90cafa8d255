"""Results as text and as plain data."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np

WIDTH = 100


def plain(value: Any) -> Any:
    """What strict JSON can hold. A number that is not finite becomes None."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. The last one wraps."""
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)][:-1]
    lines = []
    for *cells, last in rows:
        wrapped = textwrap.wrap(last, max(WIDTH - sum(widths), 30))
        lines.append(
            "".join(map(str.ljust, cells, widths, strict=True)) + ("\n" + " " * sum(widths)).join(wrapped)
        )
    return "\n".join(line.rstrip() for line in lines)


def paragraphs(texts: Iterable[str]) -> list[str]:
    return [textwrap.fill(text, WIDTH) for text in texts]
