"""Networks that reshape a regression's residual at every value of the given columns."""

from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.methods.auto.constants import LinkNetworks
from entropdf.methods.auto.link_tasks import INPUT_SIZES, PIECE_SIZES, LinkTask, padded_size
from entropdf.methods.base import Effort
from entropdf.models.batches import LinkMixtures
from entropdf.models.covariates import GivenContext
from entropdf.models.heads import Head
from entropdf.models.link import Link, LinkLaws
from entropdf.parallel import on_all_cores
from entropdf.training.location_scale import Responses
from entropdf.training.loop import Round, Tree, losses_on, train
from entropdf.training.validation import Plateaus, RowSampler, held_out, padded_blocks, stacking_weights

SHAPE = LinkNetworks(
    parts=3,
    batch=64,
    steps=50,
    rate=0.01,
    most_decay=0.05,
    patience=4,
    worthwhile=2e-3,
    plain_share=1e-3,
    skip=True,
)
TEAM = 3  # members that are trained in one program
TEAMS, ROUNDS = {"fast": 1, "normal": 2, "thorough": 4}, {"fast": 25, "normal": 100, "thorough": 250}
TEST_SHARE, TEST_ROWS = 0.12, (50, 1500)  # on which each member stops; the fewest and the most
LONG_BATCH = 256
LEAST_PLAIN_SHARE = 1e-4


@dataclass(frozen=True)
class Trial:
    link: Link
    tested: Array  # flags of the rows that a member was not trained on
    held_out: Array  # an estimate of their log-likelihoods under the average of the members


def log_likelihoods(laws: LinkMixtures, rows: Responses) -> Array:
    seen = 0 if rows.windows is None else laws.log_mass(*rows.windows).clip(-700)
    return laws.log_likelihood(rows.lower, rows.upper).clip(-700) - seen


def _task(link: Link, context: GivenContext, rows: Responses) -> LinkTask:
    """A tilt gives cells their own probabilities, unless intervals or windows cut across them."""
    encoding, laws, values = link.encoding, LinkLaws(link, context), rows.located
    in_cells = rows.windows is None and np.allclose(
        encoding.cell_around(values), (rows.lower, rows.upper), 1e-9
    )
    is_tilted = link.head.pieces if link.head else in_cells and len(encoding.edges)
    windows = np.full((2, len(values)), [[-np.inf], [np.inf]]) if rows.windows is None else rows.windows
    ends = (
        None if is_tilted or (in_cells and not encoding.column) else np.r_[[rows.lower, rows.upper], windows]
    )
    width = padded_size([context.network_inputs(()).shape[1]], INPUT_SIZES)
    slots = padded_size([len(encoding.edges) + 1], PIECE_SIZES) if is_tilted else 0
    return LinkTask.of(laws, values, (), width, slots, SHAPE, ends)


def _trained(task: LinkTask, weights: Array, tests: Array, rounds: int, rng: Generator) -> Head:
    count, draw = len(weights), RowSampler(weights * ~tests, rng)
    batch = SHAPE.batch if count < 3000 else 2 * SHAPE.batch if count < 30_000 else LONG_BATCH
    blocks = [task.batch(*block) for block in padded_blocks(tests, weights, 128)]
    fineness = min(SHAPE.fine_rows / weights.sum(), 1) ** 0.5
    schedule = Plateaus(
        SHAPE.rate, SHAPE.patience + min(count // 10_000, 4), SHAPE.worthwhile * fineness, np.inf
    )
    steps = (
        Round(task.batch(draw(SHAPE.steps, batch)), schedule.rate, 0.97, SHAPE.most_decay * fineness)
        for _ in range(rounds)
    )

    def validate(tree: Tree) -> Array:
        return np.sum([losses_on(task.objective, tree, block, ()) for block in blocks], axis=0)

    return task.head(train(task.objective, task.start(len(tests), rng), steps, (), validate, schedule))


def try_networks(base: Link, context: GivenContext, rows: Responses, effort: Effort, rng: Generator) -> Trial:
    """The rows must be in random order."""
    task, count, members = _task(base, context, rows), len(rows.weights), TEAM * TEAMS[effort]
    share = min(np.clip(TEST_SHARE * count, *TEST_ROWS) / count, 1 / max(members, 5))
    tests = held_out(count, members, max(share, 1 / count))
    teams = list(zip(np.split(tests, TEAMS[effort]), rng.spawn(TEAMS[effort]), strict=True))
    heads = on_all_cores(
        lambda team: _trained(task, rows.weights, team[0], ROUNDS[effort], team[1]), teams, 2
    )
    head, tested = Head.joined(heads), tests.any(0)
    some, tests = rows.rows(tested), tests[:, tested]
    context = GivenContext(context.covariates, context.x[tested])

    def scores(head: Head | None) -> Array:
        return log_likelihoods(LinkMixtures(np.ones(1), (LinkLaws(replace(base, head=head), context),)), some)

    each, plain = np.array([scores(head.member(k)) for k in range(members)]), scores(None)
    # Their average does better than the members do, and by more where they disagree.
    spread = np.minimum(logsumexp(each) - np.log(members) - each.mean(0), 1).mean()
    own = (each * tests).sum(0) + spread / 2
    doubt = 0 if head.pieces else stacking_weights(np.array([own, plain]), some.weights)[1]
    return Trial(replace(base, head=replace(head, share=1 - max(doubt**2, LEAST_PLAIN_SHARE))), tested, own)


def trained_further(
    link: Link, context: GivenContext, rows: Responses, stretch: tuple[float, float], rng: Generator
) -> Link:
    """One pass over rows that are one `stretch` of a training from 0 to 1."""
    head = link.head
    assert head
    task, rounds = _task(link, context, rows), len(rows.weights) // (SHAPE.steps * LONG_BATCH) + 1
    rates = SHAPE.rate * SHAPE.finest * (0.01 + np.cos(np.pi / 2 * np.linspace(*stretch, rounds)) ** 2)

    def run(job: tuple[int, Generator]) -> Head:
        start = task.resumed(Head.joined([head.member(k) for k in range(job[0], job[0] + TEAM)]))
        batches = RowSampler(np.tile(rows.weights, (TEAM, 1)), job[1])(rounds * SHAPE.steps, LONG_BATCH)
        steps = (
            Round(task.batch(batch), rate, 0.97, 0.002)
            for batch, rate in zip(np.split(batches, rounds), rates, strict=True)
        )
        return task.head(train(task.objective, start, steps))

    jobs = list(zip(range(0, head.members, TEAM), rng.spawn(head.members // TEAM), strict=True))
    return replace(link, head=replace(Head.joined(on_all_cores(run, jobs, 2)), share=head.share))
