"""The constants of the default method. `benchmarks/tune.py` and `tune_joint.py` tune them again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from entropdf.methods.base import Effort
from entropdf.models.heads import PLAIN_SHARE
from entropdf.training.additive import Selection

# One column


@dataclass(frozen=True)
class Plan:
    """How widely one column's candidates are searched."""

    resolution: float  # cells, for each fourth root of the sample size
    parts: int  # of a mixture, at most
    bases: int  # references that are tilted
    smooth: int  # networks of fixed bumps
    sharp: int  # networks that are grown unit by unit
    units: int  # of a sharp network, at most
    averaged: int  # candidates, at most
    tolerance: float = 1e-4  # of the final table


@dataclass(frozen=True)
class Search:
    """Which of one column's candidates are worth fitting."""

    hopeless: float = 10.0  # nats behind the best
    far_bound: float = 8.0  # spreads from the median; no family but Weibull's starts at a bound past that
    rows_for_networks: float = 30.0
    rows_per_part: float = 8.0  # of a mixture
    many_rows: float = 2e5  # past these, one step can't tell a mixture's best start
    bumps: float = 6.0  # of a smooth network, at most, for each rows ** 0.3
    firmest: float = 0.05  # its weight decay for each row, at most: any firmer, it is its reference again
    least_evidence: float = -1.5  # nats over its reference, for it to be fitted
    least_freedom: float = 0.7  # that it must add to its reference
    forecast_lead: float = 30.0  # nats, at most: a forecast overshoots when its reference is far off
    sharp_decay: float = 0.1  # the weight decay of a sharp network
    unit_forecast: float = 3.0  # nats that a new unit must promise, to be trained
    unit_gain: float = 5.0  # nats that each of its units must bring, for it to go on growing


class Traits(NamedTuple):
    """What a candidate pays for, or the price of each in nats. Freedom is the effective parameter count."""

    log_freedom: float  # steep over the first few parameters, so that a classical law is left alone
    log_freedom_by_rows: float  # the same times log(rows / 500), as in BIC
    penalty: float  # the log-prior's distance from its peak
    occam: float  # the log-ratio of the prior's volume to the posterior's
    reference: float  # its freedom
    edges: float  # that are inferred
    edges_per_row: float  # a few rows suggest edges by chance
    rare: float  # 1 for a family that data seldom follow exactly
    normal: float  # 1 for a plain normal law, the commonest
    mixture: float  # 1 for a mixture
    smooth: float  # 1 for a smooth network
    smooth_freedom: float
    sharp: float  # 1 for a sharp network, which pays for the search that placed its units
    sharp_freedom: float


@dataclass(frozen=True)
class Averaging:
    """Candidates weigh exp(merit / temperature). The freer the best one is, the less its lead means."""

    temperature: float = 0.35  # times 1 plus the best one's freedom. Real data like more than the tuned 0.3
    least_weight: float = 0.03  # beside the best one's
    roughness: float = 4.0  # times the best one's: a step or a pole in a minor network would show


@dataclass(frozen=True)
class Tails:
    """What one column's density may do past its rows. A reach runs from the median to the farthest row."""

    heavy: float = 10.0  # mean distances from the median: a longer reach supports a heavy tail
    index: float = 5.0  # of the envelope on a tail that no row supports, which keeps four moments
    reaches: float = 1.5  # past the rows, where that envelope is as dense as one row spread over a reach
    over_median: float = 3.0  # how many times denser than its median candidate a heavy tail may be
    top: float = 2.0  # times the root of the rows: the highest ones, whose own Pareto tails limit it too
    top_rows: float = 500.0  # with fewer rows, they show too little
    allowance: float = 2.0  # nats by which the heaviest of those tails may fit them worse than the best
    least_shape: float = 0.05
    most_shape: float = 0.3  # where they allow a heavier one, there is no limit
    sliver_shape: float = 0.2  # of the Pareto tail past a soft edge
    doubt_rows: float = 20.0  # a wide Student's t gets the weight exp(-rows / doubt_rows)


@dataclass(frozen=True)
class Groups:
    """When values that lie far from the others are fitted apart."""

    least_rows: int = 8  # fewer are strays, with no law of their own
    gap: float = 8.0  # a gap this many times wider than a group sets it apart
    stray_spread: float = 0.5  # of the logarithm of a stray's distance


PLANS = {
    "fast": Plan(resolution=24, parts=6, bases=1, smooth=2, sharp=1, units=5, averaged=3, tolerance=1e-3),
    "normal": Plan(resolution=34, parts=12, bases=3, smooth=7, sharp=3, units=10, averaged=12),
    "thorough": Plan(resolution=60, parts=20, bases=7, smooth=30, sharp=14, units=16, averaged=30),
}
THOROUGH_ABOVE = 2e7  # rows: they hold more detail, and reading them takes longer than the search
SEARCH = Search()
PRICES = Traits(
    log_freedom=1.08,
    log_freedom_by_rows=1.07,
    penalty=2.13,
    occam=0.22,
    reference=0.76,
    edges=0.11,
    edges_per_row=40.0,
    rare=1.43,
    normal=-0.53,
    mixture=-0.15,
    smooth=2.04,
    smooth_freedom=0.29,
    sharp=4.13,
    sharp_freedom=1.55,
)
AVERAGING = Averaging()
TAILS = Tails()
GROUPS = Groups()


# Several columns

Family = Literal["mixture", "chain", "networks", "tilt", "sample", "all rows"]


@dataclass(frozen=True)
class LinkNetworks:
    """The shape and the training of a link's networks."""

    width: int = 48  # of each of two hidden layers
    activation: str = "swish"
    parts: int = 5  # of the reference mixture
    parents: int = 10  # columns that a network reads, at most
    pieces: int = 47  # of the tilt of an ordered column, at most
    flat_kurtosis: float = 2.4  # of residuals; below it, networks are tried on a plain regression first
    least_cell: float = 8  # rows, for a value to be a piece of its own
    batch: int = 128
    steps: int = 40  # in a round
    gain: float = 0.8  # the spread of the first layer at the start
    rate: float = 0.03
    decay: float = 300.0  # the weight decay, times the number of rows
    fine_rows: float = 3000  # past these, the rate and the weight decay fall in proportion,
    finest: float = 0.35  # down to this share
    most_decay: float = 0.12
    patience: int = 3  # rounds without a gain before the rate is halved
    worthwhile: float = 5e-4  # nats a row: the least gain that counts
    price: float = 1.5  # nats for each member, whose stopping point flatters it
    plain_share: float = PLAIN_SHARE
    skip: bool = False  # whether the inputs also move the means in a straight line


NETWORKS = LinkNetworks()
# Both are faster, and as good: the first up to `fine_rows`, and the second until there are too many to race.
NARROW_NETWORKS = LinkNetworks(width=32, activation="cubic-swish")
QUICK_NETWORKS = LinkNetworks(activation="cubic-swish")


@dataclass(frozen=True)
class JointPlan:
    """How much is tried on several columns."""

    rows: int = 30_000  # that race, at 10 columns; the others refine the winners
    folds: int = 5  # of the mixtures
    parts: int = 96  # of a mixture, at most
    cell_parts: int = 12  # the same where most rows have cells, whose masses are slow
    groups: int = 8  # rounds of additions to each regression
    orders: int = 3  # of a chain of up to four columns, at most
    close_orders: float = 0.1  # nats a row behind the best, for an order to be tried
    rotated: int = 8  # columns, at most, for which a rotation is sought
    tilted: int = 4  # columns, at most, for which a tilted normal law is tried
    networks: bool = True  # without them, only the links of discrete columns get any
    members: int = 4  # of each link's average of networks
    rounds: int = 160  # of a network's training, at most
    margins: Effort = "normal"  # of the one-column fits
    flattery: float = 1.0  # how many times more a stopping point gains by chance, where rows are dependent
    links: LinkNetworks = QUICK_NETWORKS


JOINT_PLANS = {
    "fast": JointPlan(
        4000, 2, 16, 6, 4, orders=1, rotated=2, tilted=0, networks=False, members=2, rounds=24, margins="fast"
    ),
    "normal": JointPlan(),
    "thorough": JointPlan(45_000, 8, 128, 24, 14, orders=6, rotated=12, tilted=6, members=8, rounds=500),
}


SELECTION = Selection(group=2.0, search=0.7, scale=1.5, linear=0.3, doubt=1.2, searched=1.5, screened=0.3)


@dataclass(frozen=True)
class Blending:
    """How the models of several columns are weighed."""

    # In nats. "sample" is for a model of large data that takes its margins or regressions from a sample.
    prices: Mapping[Family, float] = field(
        default_factory=lambda: {
            "mixture": 1,
            "chain": 0,
            "networks": 4,
            "tilt": 10.5,
            "sample": 20,
            "all rows": 0,
        }
    )
    parameter_price: float = 5.0  # nats for each e-fold of a model's parameters
    # The share of the spread between a model's folds that their average wins back.
    averaging: Mapping[Family, float] = field(
        default_factory=lambda: {"mixture": 0.15, "networks": 0.5, "tilt": 1.0}
    )
    temperature: float = 5.0  # nats, at 200 rows: of the pull towards the best models
    warming: float = 0.3  # the power of the rows with which that grows
    pull: float = 0.2  # its strength, as a share of the rows
    hopeless: float = 0.05  # nats a row behind the best
    spare_rows: float = 5.0  # the best mixture keeps this many rows' share beside chains,
    least_spare: float = 0.01  # if that is over this,
    spare_gap: float = 0.2  # and if it is within this many nats a row
    least_share: float = 0.1
    members: int = 4  # at most


BLENDING = Blending()


@dataclass(frozen=True)
class Fences:
    """Where the tails of a joint fit are drawn in."""

    reach: float = 1.0  # the least distance of a post from the data, in ranges of the data
    width: float = 0.125  # of its distance from the median: what each e-fold past the post then adds
    far_bound: float = 3.0  # ranges: a bound past this is left to the fence
    heavy_shape: float = 0.3  # of a column's own tail; the fence leaves a heavier one to itself
    light_level: float = 1e-3  # rows expected past the post of a light tail, at most
    heavy_level: float = 1e-12  # the mass past the post of a heavy one
    draws: int = 2**14  # from the joint law, to see whether its tails outrun the column's own
    slack: float = 1.3  # how many times as far from the median they may reach
    sliver: float = 1e-6  # the mass next to a bound over which the density is level


@dataclass(frozen=True)
class Matching:
    """When a far tail of a joint fit is moved to that of the column's own fit."""

    rows: float = 5.0  # the outermost ones, whose stretch of the tail is moved
    level: float = 0.05  # rows expected past the quantile that is matched
    rarest: float = 1e-6  # the least mass past it
    slack: float = 0.07  # of its distance from the median or the bound: a smaller difference stays
    cost: float = 0.3  # nats for each row that is moved, at most
    columns: int = 12  # with more, too few widened draws keep their weight
    few_columns: int = 4  # up to these, a fit to many rows, whose quantile is rarer,
    more: int = 6  # gets this many times the draws


@dataclass(frozen=True)
class Edges:
    """When a fit of two columns is held under an envelope past its rows."""

    least_rows: float = 2000
    directions: int = 120
    top: float = 0.5  # times the root of the rows: the outermost ones, whose spread sets the envelope's scale
    slack: float = 1.2  # times that spread
    growth: float = 1.1  # of the spread from four times as many rows; with more, the tail is left alone
    level_rows: int = 5  # the envelope starts from the densest of these
    draws: int = 2**14
    least_mass: float = 0.05  # in rows: a trim that takes less is not worth slower queries,
    most_mass: float = 20.0  # and one that takes more is no matter of tails


FENCES, MATCHING, EDGES = Fences(), Matching(), Edges()
