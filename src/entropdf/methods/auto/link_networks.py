"""Train networks for the links of a chain, on what their regressions left unexplained."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.methods.auto.chains import ChainFit
from entropdf.methods.auto.constants import BLENDING, NETWORKS, JointPlan
from entropdf.methods.auto.link_tasks import LinkTask, task_of, with_networks
from entropdf.models.chain import Chain
from entropdf.models.heads import Head
from entropdf.models.score_laws import ScoreLaws
from entropdf.parallel import side_by_side
from entropdf.training.loop import Round, Tree, losses_on, train
from entropdf.training.validation import Plateaus, RowSampler, held_out, padded_blocks, stacking_weights

SPREAD_ROWS = 2000  # untested ones, on which the members are compared


def _fineness(rows: float) -> float:
    """Many rows hold fine detail, which large steps and a firm weight decay would blur."""
    return float(np.clip(NETWORKS.fine_rows / rows, NETWORKS.finest, 1))


def _trained(task: LinkTask, weights: Array, tests: Array, rounds: int, rng: Generator) -> Head:
    size, draw = weights.sum(), RowSampler(weights * ~tests, rng)
    blocks = [task.batch(*block) for block in padded_blocks(tests, weights, 256)]
    schedule = Plateaus(NETWORKS.rate, NETWORKS.patience + min(len(weights) // 2500, 4), NETWORKS.worthwhile)
    averaging, fineness = 1 - np.clip(50.0 / len(weights), 0.005, 0.05), _fineness(size)
    slowing = fineness * min(1, size / 1000) ** 0.5
    decay = min(fineness * NETWORKS.decay / size, NETWORKS.most_decay)
    batches = (task.batch(draw(NETWORKS.steps, NETWORKS.batch)) for _ in range(rounds))
    steps = (Round(batch, schedule.rate * slowing, averaging, decay) for batch in batches)

    def validate(tree: Tree) -> Array:
        return np.sum([losses_on(task.objective, tree, block, ()) for block in blocks], axis=0)

    return task.head(train(task.objective, task.start(len(tests), rng), steps, (), validate, schedule))


def _tested(
    weights: Array, tests: Array, plan: JointPlan, build: Callable[[], LinkTask], rng: Generator
) -> tuple[Head | None, Array, float]:
    """The networks, if they gain; each tested row's gain; and the spread between them."""
    task = build()
    head, count = _trained(task, weights, tests, plan.rounds, rng), len(weights)
    some = slice(tests.sum() + SPREAD_ROWS)  # the tested rows come first
    laws, values, weights, tests = task.laws.take(some), task.values[some], weights[some], tests[:, some]
    inputs, edges = task.rows.inputs[some, : task.features], laws.edge_scores if head.pieces else np.empty(0)
    gains = np.array([laws.evaluate(values, head.member(k)(inputs, edges))[0] for k in range(len(tests))])
    gains, tested = gains - laws.evaluate(values, ScoreLaws())[0], tests.any(0)
    # The average does better than its members, by as much on any row as on those that all of them trained on.
    averaged = np.minimum(logsumexp(gains) - np.log(len(gains)) - gains.mean(0), 1)
    gain, spread = (gains * tests).sum(0), float(np.average(averaged[~tested], weights=weights[~tested]))
    share, bonus = 1.0, BLENDING.averaging["networks"] * spread
    if not head.pieces:
        share = stacking_weights(np.array([gain + bonus, 0 * gain])[:, tested], weights[tested])[0]
    gain = np.logaddexp(gain + np.log(share + 1e-12), np.log1p(-share + 1e-12)) * tested
    if (gain + share * bonus * tested) @ weights <= NETWORKS.price * len(tests) * (
        1 if head.pieces else plan.flattery
    ):
        return None, np.zeros(count), 0.0
    return (
        replace(head, share=min(share**0.5, head.share)),
        np.pad(gain, (0, count - len(gain))),
        share * spread,
    )


def with_heads(chain: Chain, heads: Mapping[int, Head | None]) -> Chain:
    return replace(
        chain, links=tuple(replace(link, head=heads.get(j, link.head)) for j, link in enumerate(chain.links))
    )


def add_networks(fit: ChainFit, x: Array, weights: Array, plan: JointPlan, rng: Generator) -> ChainFit:
    """The rows must be in random order. Gives `fit` itself where no link gains."""
    share = min(0.8 / plan.members, max(0.4 / plan.members, 300 / len(x)), 3000 / len(x))
    tests, plain = held_out(len(x), plan.members, share), list(fit.plain) if plan.networks else []
    results, due = dict[int, tuple[Head | None, Array, float]](), with_networks(fit.chain, plan.networks)
    while True:
        base = fit.on_plain(plain)
        along = list(base.along(x))
        jobs = [
            partial(_tested, weights, tests, plan, partial(task_of, base, j, *along[j], plan.links), own)
            for j, own in zip(due, rng.spawn(len(due)), strict=True)
        ]
        results |= zip(due, side_by_side(*jobs), strict=True)
        gains = {j: gain for j, (_, gain, _) in results.items()}
        old = list(fit.chain.along(x)) if plain else []
        for j in plain:
            (laws, values), (old_laws, _) = along[j], old[j]
            gains[j] = gains[j] + (laws.logpdf(values) - old_laws.logpdf(values)) * tests.any(0)
        if not (worse := {j for j in plain if gains[j] @ weights < 0}):
            break
        # Networks read a link's residuals, so they are trained again when it changes back.
        due = [j for j, (head, _, _) in results.items() if worse & {j, *((head and head.parents) or ())}]
        plain = [j for j in plain if j not in worse]
    heads = {j: head for j, (head, _, _) in results.items()}
    if not np.any(list(gains.values())):
        return fit
    return ChainFit(
        with_heads(base, heads),
        np.where(tests.any(0), fit.held_out + sum(gains.values()), np.nan),
        fit.parameters + sum(head.parameters for head in heads.values() if head),
        sum(spread for _, _, spread in results.values()),
        {j: link for j, link in fit.plain.items() if j not in plain},
    )
