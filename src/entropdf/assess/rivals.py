"""Other conditional models that the data would also allow."""

from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.density.conditional import Conditional
from entropdf.errors import DataError
from entropdf.models.heads import Head
from entropdf.models.link import Link
from entropdf.models.stage import Rival, Stage

# The error of an average of networks, in standard deviations between them: of its level, and of its spread.
STRAYING = 1.2, 1.5


@dataclass(frozen=True, eq=False)
class _StrayedHead(Head):
    """An average that is moved and stretched as its members differ."""

    strays: Array | None = None  # (2, members)

    def _parameters(self, inputs: Array) -> tuple[Array, Array, Array, Array]:
        assert self.strays is not None
        log_weights, means, log_widths, tilt = super()._parameters(inputs)
        tilt = tilt + np.tensordot(self.strays[0], tilt, 1)
        if not self.parts:
            return log_weights, means, log_widths, tilt
        centres = (np.exp(log_weights) * means).sum(1)
        shift, stretch = self.strays[0] @ centres, self.strays[1] @ (np.exp(log_weights) * log_widths).sum(1)
        means = centres.mean(0) + shift + (means - centres.mean(0)) * np.exp(stretch)
        return log_weights, means, log_widths + stretch, tilt


class _Replicate(Conditional):
    def save(self, path: str | PathLike[str]) -> None:
        raise DataError(
            "A replicate of a conditional model can't be saved. Save the fit, which gives it again."
        )


def rivals(model: Conditional, count: int, rng: Generator) -> list[Conditional]:
    times, freedom = model.doubt
    widths = np.sqrt(
        times * (freedom / rng.chisquare(freedom, count) if freedom < np.inf else np.ones(count))
    )
    rows = model.report.effective_rows
    return [
        _Replicate(
            model.columns, tuple(_drawn(stage, width, rows, rng) for stage in model.stages), model.report
        )
        for width in widths
    ]


def _drawn(stage: Stage, width: float, rows: float, rng: Generator) -> Stage:
    rival = stage.rivals[rng.choice(len(stage.rivals), p=[one.weight for one in stage.rivals])]
    link = _moved(rival, width * rival.root @ rng.standard_normal(len(rival.root)))
    if head := link.head:
        normals = rng.standard_normal((2, head.members))
        normals = (normals - normals.mean(1, keepdims=True)) / np.sqrt(rng.chisquare(head.members - 1))
        link = replace(
            link, head=_StrayedHead(**vars(head) | {"strays": width * np.c_[STRAYING].T * normals})
        )
    elif link.encoding.is_unordered:
        edges = np.arange(len(link.encoding.edges) + 2.0)
        counts = rows * np.diff(link.residual.cdf(edges))
        link = replace(link, residual=link.residual.scaled(edges, np.log(rng.gamma(counts + 0.5) / counts)))
    return replace(stage, weights=np.ones(1), links=(link,))


def _moved(rival: Rival, errors: Array) -> Link:
    link, (of_location, of_scale) = rival.link, np.split(errors, [rival.location.sum()])
    location, log_scale = link.location.slopes.copy(), link.log_scale.slopes.copy()
    # Where the scale is larger than it seems, so are the errors of the location.
    location[rival.location] += of_location * np.exp(of_scale[:1].sum().clip(-1, 1))
    log_scale[rival.scale] += of_scale
    return replace(
        link,
        location=replace(link.location, slopes=location),
        log_scale=replace(link.log_scale, slopes=log_scale),
    )
