"""temp"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from entropdf.methods.base import Effort
from entropdf.training.additive import Selection

Family = Literal["mixture", "chain", "networks", "tilt", "sample", "all rows"]


@dataclass(frozen=True)
class JointPlan:
    """How much is tried on several columns."""

    rows: int = 30_000  # that race, at 10 columns; the others refine the winners
    folds: int = 5  # of the mixtures
    parts: int = 96  # of a mixture, at most
    groups: int = 8  # rounds of additions to each regression
    orders: int = 3  # of a chain of up to four columns, at most
    rotated: int = 8  # columns, at most, for which a rotation is sought
    tilted: int = 4  # columns, at most, for which a tilted normal law is tried
    networks: bool = True  # without them, only the links of discrete columns get any
    members: int = 4  # of each link's average of networks
    rounds: int = 160  # of a network's training, at most
    margins: Effort = "normal"  # of the one-column fits


JOINT_PLANS = {
    "fast": JointPlan(
        4000, 2, 16, 4, orders=1, rotated=2, tilted=0, networks=False, members=2, rounds=24, margins="fast"
    ),
    "normal": JointPlan(),
    "thorough": JointPlan(45_000, 8, 128, 14, orders=6, rotated=12, tilted=6, members=8, rounds=500),
}


SELECTION = Selection(group=2.0, search=0.7, scale=1.5, linear=0.3, doubt=1.2, searched=1.5, screened=0.3)


@dataclass(frozen=True)
class LinkNetworks:
    """The shape and the training of a link's networks."""

    width: int = 48  # of each of two hidden layers
    parts: int = 5  # of the reference mixture
    parents: int = 10  # columns that a network reads, at most
    pieces: int = 47  # of the tilt of an ordered column, at most
    least_cell: float = 8  # rows, for a value to be a piece of its own
    batch: int = 128
    steps: int = 40  # in a round
    gain: float = 0.8  # the spread of the first layer at the start
    rate: float = 0.02
    decay: float = 100.0  # the weight decay, times the number of rows
    patience: int = 3  # rounds without a gain before the rate is halved
    worthwhile: float = 5e-4  # nats a row: the least gain that counts
    price: float = 1.5  # nats for each member, whose stopping point flatters it


NETWORKS = LinkNetworks()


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
        default_factory=lambda: {"mixture": 0.25, "networks": 0.5, "tilt": 1.0}
    )
    temperature: float = 5.0  # nats, at 200 rows: of the pull towards the best models
    warming: float = 0.3  # the power of the rows with which that grows
    pull: float = 0.2  # its strength, as a share of the rows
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
    far_bound: float = 3.0  # ranges: a bound past this is left to the fence
    heavy_shape: float = 0.25  # of a column's own tail; the fence leaves a heavier one to itself
    light_level: float = 1e-3  # rows expected past the post of a light tail, at most
    heavy_level: float = 1e-12  # the mass past the post of a heavy one
    draws: int = 2**14  # from the joint law, to see whether its tails outrun the column's own
    slack: float = 1.3  # how many times as far from the median they may reach
    sliver: float = 1e-6  # the mass next to a bound over which the density is level


FENCES = Fences()
