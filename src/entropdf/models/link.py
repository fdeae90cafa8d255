"""The law of one column given a batch of contexts: p(y | c) = q(y | c) exp(-Σ λk(c) gk(y))."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.dual import assigned, namespace
from entropdf.models import normal
from entropdf.models.additive import Additive, Features, Inputs
from entropdf.models.curve import SCORE_LIMIT, Curve
from entropdf.models.heads import Head
from entropdf.models.score_laws import REACH, ScoreLaws
from entropdf.record import Record
from entropdf.text import listed

NARROW = 1e-6  # in scores: the mass of a narrower cell is its width times its density


@dataclass(frozen=True, eq=False)
class Encoding(Record, saved="encoding: column margin edges reach"):
    """How a column enters the links after it, and where the pieces of its own link's tilt meet."""

    column: Column | None = None  # where it has cells
    margin: Curve | None = None  # its normal score under this is a second input
    edges: Array = field(default_factory=lambda: np.empty(0))  # around its commonest cells
    reach: tuple[float, float] = (-np.inf, np.inf)  # an outlier counts as the end of this

    @property
    def is_unordered(self) -> bool:
        return self.column is not None and self.column.kind == "category" and len(self.edges) > 1

    @property
    def features(self) -> int:
        """How many inputs it gives a network."""
        return 2 + bool(self.margin) + len(self.edges) + bool(len(self.edges))

    def cell_around(self, z: Array) -> tuple[Array, Array]:
        return self.column.cell_around(z) if self.column else (z, z)

    def snapped(self, z: Array) -> Array:
        """Later links see a cell, and never a place within it."""
        return self.column.snapped(z) if self.column else z

    def inputs(self, z: Array) -> tuple[Array, Array, Array]:
        """Of snapped values: the magnitude, the normal score, and the piece."""
        inside = z.clip(*self.reach)
        scores = self.margin.normal_scores(z)[0].clip(-SCORE_LIMIT, SCORE_LIMIT) if self.margin else 0 * z
        return (
            self.column.magnitude(inside) if self.column else inside,
            scores,
            namespace(z).searchsorted(self.edges, z),
        )


class Context(Features, ABC):
    """What a link knows of n rows."""

    @abstractmethod
    def network_inputs(self, parents: tuple[int, ...] | None) -> Array:
        """`(n, features)`."""


class ChainContext(Context):
    """What the links of a chain have seen so far of n rows.

    Input j is the magnitude of link j's column. If there are scores, they follow all the magnitudes.
    """

    def __init__(self, inputs: Inputs, rows: int, xp: Any = np) -> None:
        shape = len(inputs.centres), rows
        super().__init__(xp.zeros(shape), xp.zeros(shape), xp.zeros(shape, int))
        self.inputs, self._seen = inputs, list[tuple[Encoding, Array]]()

    def _slots(self, j: int, encoding: Encoding) -> list[int]:
        return [j, j + len(self.standard) // 2] if encoding.margin else [j]

    def add(self, encoding: Encoding, z: Array, scores: Array) -> None:
        """The next column: its snapped values, and their scores under its link's regression."""
        j = len(self._seen)
        *values, levels = encoding.inputs(z)
        self.levels = assigned(self.levels, j, levels)
        for slot, value in zip(self._slots(j, encoding), values, strict=False):
            self.standard = assigned(self.standard, slot, standard := self.inputs.standardise(value, slot))
            self.compressed = assigned(self.compressed, slot, self.inputs.compress(standard, slot))
        self._seen.append((encoding, scores.clip(-SCORE_LIMIT, SCORE_LIMIT)))

    def network_inputs(self, parents: tuple[int, ...] | None) -> Array:
        """For each parent its magnitude, its residual, its score and flags of its pieces."""
        chosen = range(len(self._seen)) if parents is None else parents
        return namespace(self.standard).vstack([row for j in chosen for row in self._rows(j)]).T

    def _rows(self, j: int) -> list[Array]:
        encoding, scores = self._seen[j]
        first, *second = (self.compressed[slot] for slot in self._slots(j, encoding))
        flags = [np.arange(len(encoding.edges) + 1)[:, None] == self.levels[j]] if len(encoding.edges) else []
        return [first, scores, *second, *flags]


@dataclass(frozen=True, eq=False)
class Link(Record, saved="link: warp location log_scale residual head encoding"):
    """One column given those before it.

    The column, or its normal score under `warp`, is a location plus a scale times a residual that follows
    `residual`. The residual's normal score, the link's *score*, is standard normal unless `head` reshapes it.
    """

    warp: Curve | None
    location: Additive
    log_scale: Additive
    residual: Curve
    head: Head | None = None
    encoding: Encoding = field(default_factory=Encoding)

    @property
    def support(self) -> tuple[float, float]:
        return (self.warp or self.residual).support

    def is_cut_by(self, low: float, high: float) -> bool:
        return low > self.support[0] or high < self.support[1]

    def explain(self, names: list[str], inputs: int) -> str:
        """`names` are those of the earlier columns, and then its own. The chain has so many `inputs`."""

        def of(parents: Iterable[int]) -> str:
            return listed(
                [names[j] for j in sorted({j if j < len(names) else j - inputs // 2 for j in parents})]
            )

        name, head, terms = names[-1], self.head, (("location", self.location), ("scale", self.log_scale))
        moved = " and ".join(f"a {what} from {of(term.parents)}" for what, term in terms if term.parents)
        text = f"{name}: q gives {self.warp.applied_to(name) if self.warp else name} {moved or 'its own law'}"
        if head is None:
            return f"{text}; no tilt"
        constraints = ["its score u and u²"] * bool(head.parts) + [f"flags of {head.pieces} pieces"] * bool(
            head.pieces
        )
        parents = range(len(names) - 1) if head.parents is None else head.parents
        mixed = f", in {head.members * head.parts} tilts that are mixed" * bool(head.parts)
        return f"{text}; g: {' and '.join(constraints)}; λ: {head.members} networks of {of(parents)}{mixed}"


class LinkLaws:
    """A link's law at each of n contexts. Its methods take one value for each."""

    def __init__(self, link: Link, context: Context) -> None:
        self.link, self.context = link, context
        self.location, self.log_scale = link.location(context), link.log_scale(context).clip(-40, 40)
        if not (link.location.parents or link.log_scale.parents):  # then edges are scored once for all rows
            self.location, self.log_scale = self.location[:1], self.log_scale[:1]

    def take(self, rows: Array | slice) -> LinkLaws:
        """The laws at some of the contexts, which are then let go."""
        some = copy(self)
        if len(self.location) > 1:
            some.location, some.log_scale = self.location[rows], self.log_scale[rows]
        vars(some).pop("edge_scores", None)
        vars(some).pop("context", None)
        some.of_scores = self.of_scores.take(rows)
        return some

    def score(self, z: Array) -> tuple[Array, Array]:
        """The score, and the logarithm of its derivative. `z` may have further leading axes."""
        y, log_slope = self.link.warp.normal_scores(z) if self.link.warp else (z, 0.0)
        u, log_gain = self.link.residual.normal_scores(
            (y - self.location) * namespace(self.log_scale).exp(-self.log_scale)
        )
        return u, log_slope + log_gain - self.log_scale

    def end_scores(self, z: Array) -> Array:
        """Of the ends of intervals, which may be endless or lie on a bound."""
        low, high = self.link.support
        xp, inside = namespace(z, self.location), (z > low) & (z < high)
        endless = np.inf if xp is np else REACH  # an infinity has no derivative
        return xp.where(inside, self.score(xp.where(inside, z, 0))[0], xp.where(z <= low, -endless, endless))

    def value(self, u: Array) -> Array:
        y = self.location + np.exp(self.log_scale) * self.link.residual.from_scores(u)
        return np.clip(self.link.warp.from_scores(y) if self.link.warp else y, -1e100, 1e100)

    @cached_property
    def edge_scores(self) -> Array:
        return self.end_scores(np.r_[-np.inf, self.link.encoding.edges, np.inf][:, None])

    @cached_property
    def of_scores(self) -> ScoreLaws:
        head = self.link.head
        if head is None:
            return ScoreLaws()
        return head(
            self.context.network_inputs(head.parents), self.edge_scores if head.pieces else np.empty(0)
        )

    def evaluate(self, z: Array, laws: ScoreLaws | None = None) -> tuple[Array, Array, Array]:
        """The log-density, averaged over a value's cell; the snapped value; and its score."""
        laws, (lower, upper) = laws or self.of_scores, self.link.encoding.cell_around(z)
        z = z if lower is upper else (lower + upper) / 2
        u, log_slope = self.score(z)
        log_density = laws.log_density(u) + log_slope
        if lower is not upper:
            xp = namespace(z, self.location)
            start, end = self.end_scores(xp.stack([lower, upper]))
            is_wide = (lower < upper) & (end > start + NARROW)
            with np.errstate(divide="ignore", invalid="ignore"):
                mean = laws.log_mass(start, xp.where(is_wide, end, start + 1)) - xp.log(
                    xp.where(is_wide, upper - lower, 1)
                )
            log_density = xp.where(is_wide, mean, log_density)
        return log_density, z, u

    def logpdf(self, z: Array) -> Array:
        return self.evaluate(z)[0]

    def to_normal(self, z: Array) -> Array:
        with np.errstate(invalid="ignore"):
            u = self.end_scores(z)
            return np.where(np.isinf(u), u, self.of_scores.to_normal(np.where(np.isinf(u), 0, u)))

    def cdf(self, z: Array) -> Array:
        return special.ndtr(self.to_normal(z))

    def sf(self, z: Array) -> Array:
        return special.ndtr(-self.to_normal(z))

    def ppf(self, p: Array) -> Array:
        return self.value(self.of_scores.from_normal(special.ndtri(p)))

    def log_mass(self, lower: Array, upper: Array) -> Array:
        return normal.log_mass(self.to_normal(lower), self.to_normal(upper))

    def draw_scores(self, normals: Array, rng: Generator) -> Array:
        """From standard normal draws. A mixture draws a part, which is faster than inverting it."""
        head = self.link.head
        if head and not head.pieces:
            return head.draw(self.context.network_inputs(head.parents), normals, rng)
        return self.of_scores.draw(normals, rng)
