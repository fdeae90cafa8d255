"""The law of the other columns when some are held fixed."""

from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, in_blocks, logsumexp, softmax
from entropdf.models.chain import Chain
from entropdf.models.compound import Stack, Warped, to_scores
from entropdf.models.law import Law
from entropdf.models.opened import out_of_box
from entropdf.models.section import Section, chart, filled
from entropdf.models.student_mixture import StudentMixture
from entropdf.models.tabulate import tabulate
from entropdf.training.importance import adapt, integrate, proposal_for

LEAST_ACCEPTANCE = 0.02
UNSAMPLED = 1e-3  # the share of the mass that may lie above a rejection ceiling


@dataclass(frozen=True)
class Conditioned:
    law: Law
    log_evidence: float  # the log-density of the fixed values
    error: float = 0.0  # of that, in nats
    unsampled: float = 0.0


def condition(joint: Law, fixed: tuple[int, ...], values: Array, support: Array, draws: Array) -> Conditioned:
    """`support` is that of the free columns. `draws`, from a law like the joint one, show where to look."""
    free = [j for j in range(joint.dim) if j not in fixed]
    nearest = draws[np.argsort(((draws[:, fixed] - values) ** 2).sum(1))[: max(1000, 100 * len(free))]]
    if len(free) == 1:
        far = 2.0 ** np.arange(0, np.log2(np.abs(values).max() + 1) + 12, 0.1)
        seeds = np.r_[np.sort(draws[:, free[0]])[::200], np.sort(nearest[:, free[0]])[::10], far, -far]
        return Conditioned(
            *tabulate(
                lambda x: in_blocks(joint.logpdf, filled(x[:, None], fixed, values)), seeds, tuple(support[0])
            )
        )
    if isinstance(joint, StudentMixture):
        return Conditioned(joint.given(fixed, values), joint.marginal(fixed).logpdf(values[None])[0])
    if isinstance(joint, Warped):
        scores, log_slopes = to_scores(tuple(joint.margins[j] for j in fixed), values[None])
        inner_draws, everywhere = (
            to_scores(joint.margins, nearest)[0],
            np.array([[-np.inf, np.inf]] * len(free)),
        )
        inner = condition(joint.inner, fixed, scores[0], everywhere, inner_draws)
        law = Warped.around(tuple(joint.margins[j] for j in free), inner.law)
        return replace(inner, law=law, log_evidence=inner.log_evidence + log_slopes.sum())
    if isinstance(joint, Stack):
        members = [condition(member, fixed, values, support, nearest) for member in joint.members]
        log_shares = np.log(joint.weights) + [member.log_evidence for member in members]
        shares = np.maximum(softmax(log_shares), 1e-300)
        error, unsampled = shares @ [(member.error, member.unsampled) for member in members]
        return Conditioned(
            Stack.of(shares, [member.law for member in members]),
            float(logsumexp(log_shares)),
            error,
            unsampled,
        )
    if isinstance(joint, Chain) and joint.order:
        starts = np.delete(
            joint.to_normal(nearest) @ joint.frame.T, list(map(joint.order.index, fixed)), axis=1
        )
        return _section(joint, fixed, values, support, starts)
    return _section(joint, fixed, values, support, out_of_box(nearest[:, free], support))


def _section(joint: Law, fixed: tuple[int, ...], values: Array, support: Array, starts: Array) -> Conditioned:
    def log_integrand(y: Array) -> Array:
        return chart(joint, fixed, values, support, y)[1]

    rng = np.random.default_rng(0)
    proposal = adapt(log_integrand, proposal_for(starts, np.ones(len(starts)), 6, rng), rng)
    integral = integrate(log_integrand, proposal, 2e-3, rng)
    log_weights = np.sort(integral.log_weights - integral.log_value)[::-1]
    shares = softmax(log_weights)
    excess = np.cumsum(shares) - shares * np.arange(1, len(shares) + 1)  # above a ceiling at each weight
    index = max(excess.searchsorted(UNSAMPLED) - 1, (log_weights > -np.log(LEAST_ACCEPTANCE)).sum())
    law = Section(joint, fixed, values, support, integral.log_value, proposal, float(log_weights[index]))
    return Conditioned(law, integral.log_value, integral.relative_error, float(excess[index]))
