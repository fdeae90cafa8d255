"""The law that boxes and windows show with no model: Turnbull's, or for run-outs Kaplan and Meier's."""

import numpy as np

from entropdf.arrays import Array, covering

Ranges = tuple[Array, Array]  # for each row, its first place and one past its last


def self_consistent(places: int, boxes: Ranges, windows: Ranges | None, weights: Array, sweeps: int) -> Array:
    """Each row shares its weight among the places that it could be, and a place counts the more, the fewer
    windows show it."""
    sure = boxes[1] - boxes[0] == 1
    placed = np.bincount(boxes[0][sure], weights[sure], places)
    shares, unsure = placed + weights.sum() / places, (boxes[0][~sure], boxes[1][~sure])

    def claims(ranges: Ranges, weights: Array) -> Array:
        total = np.r_[0, np.cumsum(shares)]
        return covering(*ranges, weights / np.maximum(total[ranges[1]] - total[ranges[0]], 1e-12), places)

    for _ in range(1 if sure.all() and windows is None else sweeps):
        shares = shares / shares.sum()
        counts = placed + shares * np.maximum(claims(unsure, weights[~sure]), 0)
        shares = counts if windows is None else counts / np.maximum(claims(windows, weights), weights.min())
    return shares / shares.sum()
