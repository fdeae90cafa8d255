"""The general way to the part of a law within a box: adaptive importance sampling on the law's chart."""

from dataclasses import replace

import numpy as np

from entropdf.arrays import Array, Generator, softmax
from entropdf.models.law import Law, Part, is_fixed
from entropdf.models.section import Section
from entropdf.models.student_mixture import StudentMixture
from entropdf.training.importance import LogFunction, adapt, integrate, proposal_for

STARTING_DRAWS = 2**14
MASS_TOLERANCE, SECTION_TOLERANCE = 3e-3, 2e-3
LEAST_ACCEPTANCE = 0.02
UNSAMPLED = 1e-3  # the share of the mass that may lie above a rejection ceiling


def _start(law: Law, box: Array, draws: Array, rng: Generator) -> tuple[LogFunction, StudentMixture]:
    """The integrand, and a proposal fitted to the draws that are nearest to the box."""
    misses = (np.maximum(box[:, 0] - draws, 0) ** 2 + np.maximum(draws - box[:, 1], 0) ** 2).sum(1)
    count = np.clip((misses == 0).sum(), min(100 * law.dim, 1000), 8000)
    starts = law.coordinates(box, draws[np.argsort(misses, kind="stable")[:count]])
    return lambda y: law.chart(box, y)[1], proposal_for(starts, np.ones(count), 4, rng)


def mass_of(law: Law, box: Array) -> Part:
    """In as few dimensions as the law's structure allows."""
    rng, kept = np.random.default_rng(0), law.deciding(box)
    if not kept:
        return Part(0.0)
    law, box = law.marginal(kept) or law, box[kept]
    if is_fixed(box).all():
        return Part(float(law.logpdf(box[:, :1].T)[0]))
    function, start = _start(law, box, law.sample(STARTING_DRAWS, rng), rng)
    # A rare box can be reached in more than one way. Searching again from afar finds the others.
    shapes = (1 + 6 / start.dim) * start.shapes + 2 * np.eye(start.dim) / start.dim
    wide = replace(start, shapes=shapes, dof=start.dof / 2)
    proposals = [adapt(function, start, rng), adapt(function, wide, rng), wide]
    integral = integrate(function, StudentMixture.joined([0.65, 0.3, 0.05], proposals), MASS_TOLERANCE, rng)
    return Part(integral.log_value, integral.relative_error)


def section_of(law: Law, box: Array) -> Part:
    """With the law of the free columns, which the box must not limit."""
    rng, fixed = np.random.default_rng(0), is_fixed(box)
    function, start = _start(law, box, law.sample(STARTING_DRAWS, rng), rng)
    proposal = adapt(function, start, rng)
    integral = integrate(function, proposal, SECTION_TOLERANCE, rng)
    log_weights = np.sort(integral.log_weights - integral.log_value)[::-1]
    shares = softmax(log_weights)
    excess = np.cumsum(shares) - shares * np.arange(1, len(shares) + 1)  # above a ceiling at each weight
    index = max(excess.searchsorted(UNSAMPLED) - 1, (log_weights > -np.log(LEAST_ACCEPTANCE)).sum())
    columns, log_mass = tuple(np.flatnonzero(fixed).tolist()), integral.log_value
    section = Section(law, columns, box[fixed, 0], box[~fixed], log_mass, proposal, float(log_weights[index]))
    return Part(log_mass, integral.relative_error, section, float(excess[index]))
