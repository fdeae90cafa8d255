"""Laws of known density for the benchmarks. Points have shape (n, d)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import special, stats


@dataclass(frozen=True)
class Law:
    logpdf: Callable
    sample: Callable  # (n, rng)


def frozen(law):
    return Law(lambda x: law.logpdf(x[:, 0]), lambda n, rng: law.rvs(size=(n, 1), random_state=rng))


def by_formula(pdf, draw):
    def logpdf(x):
        with np.errstate(all="ignore"):
            return np.log(np.nan_to_num(pdf(x[:, 0]), nan=0).clip(0))

    return Law(logpdf, lambda n, rng: draw(n, rng)[:, None])


def blend(*parts):
    """Each part is a weight and a law."""
    weights, laws = np.array([part[0] for part in parts], float), [part[1] for part in parts]
    weights /= weights.sum()

    def sample(n, rng):
        draws = [law.sample(count, rng) for law, count in zip(laws, rng.multinomial(n, weights), strict=True)]
        return rng.permutation(np.concatenate(draws))

    return Law(lambda x: special.logsumexp([law.logpdf(x) for law in laws], 0, weights[:, None]), sample)


def normals(*parts):
    return blend(*((weight, frozen(stats.norm(mean, sd))) for weight, mean, sd in parts))


def boxes(*parts):
    return blend(*((weight, frozen(stats.uniform(low, high - low))) for weight, low, high in parts))


def both_signs(law):
    return Law(
        lambda x: law.logpdf(np.abs(x)) - np.log(2),
        lambda n, rng: law.sample(n, rng) * rng.choice([-1, 1], (n, 1)),
    )


# Marron and Wand (1992), "Exact mean integrated squared error".
MARRON_WAND = {
    "normal": normals((1, 0, 1)),
    "skewed": normals((1, 0, 1), (1, 1 / 2, 2 / 3), (3, 13 / 12, 5 / 9)),
    "strongly skewed": normals(*((1, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8))),
    "kurtotic": normals((2, 0, 1), (1, 0, 0.1)),
    "outlier": normals((1, 0, 1), (9, 0, 0.1)),
    "bimodal": normals((1, -1, 2 / 3), (1, 1, 2 / 3)),
    "separated bimodal": normals((1, -1.5, 0.5), (1, 1.5, 0.5)),
    "skewed bimodal": normals((3, 0, 1), (1, 1.5, 1 / 3)),
    "trimodal": normals((9, -1.2, 0.6), (9, 1.2, 0.6), (2, 0, 0.25)),
    "claw": normals((5, 0, 1), *((1, k / 2 - 1, 0.1) for k in range(5))),
    "double claw": normals(
        (0.49, -1, 2 / 3), (0.49, 1, 2 / 3), *((1 / 350, (k - 3) / 2, 0.01) for k in range(7))
    ),
    "asymmetric claw": normals(
        (0.5, 0, 1), *((2 ** (1 - k) / 31, k + 0.5, 2**-k / 10) for k in range(-2, 3))
    ),
    "asymmetric double claw": normals(
        *((138, mean, 2 / 3) for mean in (-1, 1)),
        *((1, -k / 2, 0.01) for k in (1, 2, 3)),
        *((7, k / 2, 0.07) for k in (1, 2, 3)),
    ),
    "smooth comb": normals(*((2**-k, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6))),
    "discrete comb": normals(
        *((6, (12 * k - 15) / 7, 2 / 7) for k in range(3)), *((1, 2 * k / 7, 1 / 21) for k in (8, 9, 10))
    ),
}

_LOG_PEAK = by_formula(lambda x: -np.log(x), lambda n, rng: rng.random(n) * rng.random(n))

# Berlinet and Devroye (1994), "A comparison of kernel density estimates".
BERLINET_DEVROYE = {
    "uniform": frozen(stats.uniform()),
    "exponential": frozen(stats.expon()),
    "Maxwell": frozen(stats.rayleigh()),
    "double exponential": frozen(stats.laplace()),
    "logistic": frozen(stats.logistic()),
    "Cauchy": frozen(stats.cauchy()),
    "extreme value": frozen(stats.gumbel_r()),
    "infinite peak": frozen(stats.powerlaw(0.5)),
    "Pareto": frozen(stats.pareto(0.5)),
    "symmetric Pareto": both_signs(frozen(stats.lomax(0.5))),
    "normal": MARRON_WAND["normal"],
    "lognormal": frozen(stats.lognorm(1)),
    "uniform scale mixture": boxes((1, -0.5, 0.5), (1, -5, 5)),
    "Matterhorn": both_signs(
        by_formula(
            lambda x: 2 * (x < np.exp(-2)) / (x * np.log(x) ** 2),
            lambda n, rng: np.exp(-2 / rng.random(n)).clip(1e-300),
        )
    ),
    "logarithmic peak": _LOG_PEAK,
    "isosceles triangle": frozen(stats.triang(0.5, -1, 2)),
    "beta (2, 2)": frozen(stats.beta(2, 2)),
    "chi-square (1)": frozen(stats.chi2(1)),
    "normal cubed": by_formula(
        lambda x: stats.norm.pdf(np.cbrt(x)) / (3 * np.cbrt(x) ** 2), lambda n, rng: rng.normal(size=n) ** 3
    ),
    "inverse exponential": frozen(stats.invweibull(0.5)),
    "Marronite": normals((1, -20, 0.25), (2, 0, 1)),
    "skewed bimodal": MARRON_WAND["skewed bimodal"],
    "claw": MARRON_WAND["claw"],
    "smooth comb": MARRON_WAND["smooth comb"],
    "caliper": both_signs(
        by_formula(
            lambda x: 4 * (x > 0.1) * (1 - np.cbrt(x - 0.1)), lambda n, rng: 0.1 + rng.beta(3, 2, n) ** 3
        )
    ),
    "trimodal uniform": boxes((2, -1, 1), (1, 20, 20.1), (1, -20.1, -20)),
    "sawtooth": blend(*((1, frozen(stats.triang(0.5, low, 2))) for low in range(-10, 10, 2))),
    "bilogarithmic peak": by_formula(
        lambda x: -np.log(x * (1 - x)) / 2,
        lambda n, rng: np.abs(rng.integers(2, size=n) - rng.random(n) * rng.random(n)),
    ),
}


def on_grid(grid, log_heights):
    """Level on each of the narrow cells between the points of a grid."""
    heights = np.exp(log_heights - log_heights.max())
    return frozen(stats.rv_histogram((heights[1:] + heights[:-1], grid), density=True))


def moved(law, shift, scale):
    return Law(
        lambda x: law.logpdf((x - shift) / scale) - np.log(abs(scale)),
        lambda n, rng: shift + scale * law.sample(n, rng),
    )


def random_smooth(rng):
    """A law in no family: many overlapping normal laws, or a skewed bell bent by a Gaussian process."""
    if rng.random() < 0.35:
        count, width = rng.integers(8, 25), rng.uniform(0.15, 0.4)
        means = rng.normal(size=count) if rng.random() < 0.6 else rng.uniform(-2, 2, count)
        widths = width * rng.lognormal(0, 0.2, count)
        return normals(*zip(rng.gamma(3, size=count), means, widths, strict=True))
    u = np.linspace(-9, 9, 4001)
    frequencies = rng.normal(0, np.exp(rng.uniform(-0.2, 1.6)), 50)
    bends = np.cos(np.outer(u, frequencies) + rng.uniform(0, 2 * np.pi, 50)).sum(1) / 5
    skew, bell = rng.normal(0, 0.15), -(np.hypot(0.3, u / 1.4) ** rng.uniform(1.5, 4))
    return on_grid(np.expm1(skew * u) / skew, bell + rng.uniform(0.3, 1) * bends - skew * u)


def random_family(rng):
    """A classical law with a spread near 1. Some are among the default's references, and some are not."""
    shape, uniform = np.exp(rng.uniform(-0.5, 2)), rng.uniform
    common = [
        *[stats.norm()] * 2,
        stats.lognorm(uniform(0.2, 1.4)),
        stats.gamma(shape),
        stats.weibull_min(shape),
        stats.expon(),
        stats.uniform(),
        stats.t(uniform(1, 7)),
        stats.beta(shape, uniform(0.6, 6)),
    ]
    rare = [
        *(stats.laplace(), stats.logistic(), stats.gumbel_r(), stats.halfnorm(), stats.maxwell()),
        stats.genextreme(uniform(-0.5, 0.3)),
        stats.genpareto(uniform(-0.2, 0.9)),
        stats.pareto(uniform(1, 4)),
        stats.fisk(1 + shape),
        stats.invgauss(uniform(0.1, 1.5)),
        stats.skewnorm(shape),
        stats.gennorm(uniform(0.8, 5)),
        stats.burr12(1 + shape, uniform(0.6, 3)),
        stats.exponnorm(uniform(0.5, 4)),
        stats.johnsonsu(uniform(-1, 1), uniform(0.8, 2)),
    ]
    law = rng.choice(common if rng.random() < 0.6 else rare)
    return moved(frozen(law), 0, 1.35 / np.ptp(law.ppf([0.25, 0.75])))


def random_mixture(rng):
    """A few normal laws of any widths, or two or three classical ones."""
    if rng.random() < 0.5:
        count, variety = rng.integers(2, 7), rng.choice([0, 0.4, 0.9])
        widths = rng.uniform(0.1, 0.6) * rng.lognormal(0, variety, count)
        return normals(*zip(rng.dirichlet(np.full(count, 3)), rng.uniform(-2, 2, count), widths, strict=True))
    shifts = rng.exponential(3, 3) * [0, rng.random() < 0.7, 1]
    parts = [moved(random_family(rng), shift, rng.lognormal(0, 0.7)) for shift in shifts]
    return blend(*zip(rng.dirichlet([3, 2, 1]), parts[: rng.integers(2, 4)], strict=False))


def random_sharp(rng):
    """A law with corners, cliffs, a cusp or a pole."""
    u = np.linspace(0, 1, 4001)
    corners, place = np.r_[0, np.sort(rng.random(rng.integers(1, 4))), 1], rng.uniform(0.15, 0.85)
    levels = rng.uniform(0.15, 1, len(corners))
    match rng.integers(6):
        case 0:
            levels[[0, -1]] *= rng.random(2) < 0.3
            heights = np.interp(u, corners, levels)
        case 1:
            heights = levels[corners.searchsorted(u, "right").clip(max=len(corners) - 1)]
        case 2:
            heights = np.exp(
                random_smooth(rng).logpdf((rng.uniform(-1.5, 0) + rng.uniform(2, 6) * u)[:, None])
            )
        case 3:
            slopes = np.where(u < place, 12 / place, 12 / (1 - place))
            heights = np.exp(-((slopes * np.abs(u - place)) ** rng.uniform(0.7, 1.3)))
        case 4:
            heights = (np.abs(u - place) + 1e-3) ** -rng.uniform(0.2, 0.6) * (u - u * u) ** rng.uniform(0, 2)
        case _:
            heights = (1 - np.abs(2 * u - 1) ** rng.uniform(0.5, 4)) ** rng.uniform(0.5, 2)
    return on_grid(4 * u, np.log(heights + 1e-300))


ONE_COLUMN = {
    "smooth": random_smooth,
    "family": random_family,
    "mixture": random_mixture,
    "sharp": random_sharp,
}


def random_column(kind, seed):
    """A law of one of those kinds. Half keep their own origin, which may be an edge."""
    rng = np.random.default_rng(seed)
    law = ONE_COLUMN[kind](rng)
    return law if rng.random() < 0.5 else moved(law, rng.normal(5, 10), rng.choice([1, -1], p=[0.85, 0.15]))


def random_graph(dim, seed):
    """Each column is a random one-layer network of a few earlier ones, with skewed or heavy noise."""
    rng = np.random.default_rng(seed)
    noises = [stats.norm(), stats.t(5), stats.gumbel_r(), stats.gamma(3, -2, 0.6), stats.beta(2, 3, -2, 5)]
    links = []
    for j in range(dim):
        parents = rng.permutation(j)[: rng.integers(1, 4)]
        inward, outward = rng.normal(size=(len(parents) + 1, 5)), rng.normal(size=(5, 2)) * [0.7, 0.2]
        links.append((parents, inward, outward, noises[rng.integers(len(noises))]))
    shuffle = rng.permutation(dim)

    def place(x, parents, inward, outward):
        shift, log_scale = (np.tanh(x[:, parents] @ inward[1:] + inward[0]) @ outward).T
        return shift, np.exp(log_scale) * (0.4 if len(parents) else 1)

    def logpdf(y):
        x = y[:, np.argsort(shuffle)]
        total = 0
        for j, (*link, noise) in enumerate(links):
            shift, scale = place(x, *link)
            total = total + noise.logpdf((x[:, j] - shift) / scale) - np.log(scale)
        return total

    def sample(n, rng):
        x = np.zeros((n, dim))
        for j, (*link, noise) in enumerate(links):
            shift, scale = place(x, *link)
            x[:, j] = shift + scale * noise.rvs(n, random_state=rng)
        return x[:, shuffle]

    return Law(logpdf, sample)


def mixed(law, dim, seed, shift=0.0):
    """The law under a random linear map, which hides its axes."""
    rng = np.random.default_rng(seed)
    matrix, offset = (
        stats.ortho_group.rvs(dim, random_state=rng) * rng.uniform(0.5, 1.5, dim),
        shift * rng.normal(size=dim),
    )
    inverse, log_volume = np.linalg.inv(matrix), np.linalg.slogdet(matrix)[1]
    return Law(
        lambda y: law.logpdf((y - offset) @ inverse) - log_volume,
        lambda n, rng: law.sample(n, rng) @ matrix + offset,
    )


def random_clusters(dim, seed):
    """Three curved clusters, each with its own axes."""
    return blend(*((k + 2, mixed(random_graph(dim, seed + k), dim, seed + k, shift=2)) for k in range(3)))


def random_copula(dim, seed):
    """Skewed and bounded margins, joined by a Student's t copula of three factors."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(dim, 3))
    shape = loadings @ loadings.T + np.eye(dim)
    joint, unit = (
        stats.multivariate_t(shape=shape / np.sqrt(np.outer(shape.diagonal(), shape.diagonal())), df=7),
        stats.t(7),
    )
    kinds = [
        stats.invgauss(0.5),
        stats.skewnorm(5),
        stats.rice(1),
        stats.truncnorm(-1, 3),
        stats.burr12(3, 2),
    ]
    margins = [kinds[k] for k in rng.integers(len(kinds), size=dim)]

    def logpdf(x):
        t = unit.ppf(
            np.column_stack([m.cdf(c) for m, c in zip(margins, x.T, strict=True)]).clip(1e-14, 1 - 1e-14)
        )
        return (
            joint.logpdf(t)
            - unit.logpdf(t).sum(1)
            + sum(m.logpdf(c) for m, c in zip(margins, x.T, strict=True))
        )

    def sample(n, rng):
        u = unit.cdf(joint.rvs(n, random_state=rng))
        return np.column_stack([m.ppf(c) for m, c in zip(margins, u.T, strict=True)])

    return Law(logpdf, sample)


RANDOM = {
    "clusters, d = 2": random_clusters(2, 10),
    "rotated graph, d = 3": mixed(random_graph(3, 20), 3, 20),
    "clusters, d = 4": random_clusters(4, 30),
    "copula, d = 5": random_copula(5, 40),
    "graph, d = 6": random_graph(6, 50),
    "rotated graph, d = 10": mixed(random_graph(10, 60), 10, 60),
    "copula, d = 20": random_copula(20, 70),
    "graph, d = 50": random_graph(50, 80),
}


def _ring():
    def sample(n, rng):
        return rng.normal(1, 0.12, (n, 1)) * stats.uniform_direction(2).rvs(n, random_state=rng)

    return Law(
        lambda x: stats.norm.logpdf(np.hypot(*x.T), 1, 0.12) - np.log(2 * np.pi * np.hypot(*x.T)), sample
    )


def _branches():
    """Four columns after the first, each on one of two branches that cross."""

    def logpdf(x):
        branches = stats.norm.logpdf(x[:, 1:], [1.5 * np.sin(x[:, :-1]), -1.5 * np.sin(x[:, :-1])], 0.25)
        return stats.norm.logpdf(x[:, 0]) + (np.logaddexp(*branches) - np.log(2)).sum(1)

    def sample(n, rng):
        columns = [rng.normal(size=n)]
        for _ in range(4):
            columns.append(rng.normal(1.5 * np.sin(columns[-1]) * rng.choice([-1, 1], n), 0.25))
        return np.column_stack(columns)

    return Law(logpdf, sample)


# Chosen because a column has two modes given the others, which the random laws hardly have.
TWO_MODES = {"ring, d = 2": _ring(), "branches, d = 5": _branches()}


def squared_hellinger(truth, estimate, draws=2000):
    """From draws of both laws, so that every term lies between 0 and 1."""
    rng = np.random.default_rng(1)
    x = np.concatenate([truth.sample(draws, rng), estimate.sample(draws, rng)])
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(truth.logpdf(x) - estimate.logpdf(x)), nan=100).clip(max=100)
    return float(np.mean(1 - 1 / np.cosh(gaps / 2)))


def print_table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
