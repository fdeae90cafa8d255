"""Train a network for each link of a chain, on what its regression left unexplained."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from entropdf.arrays import LOG_2PI, Array, Generator, in_blocks
from entropdf.methods.auto.chains import ChainFit
from entropdf.models.chain import Chain, network_inputs
from entropdf.models.heads import PLAIN_SHARE, Head
from entropdf.models.network import initial_layers
from entropdf.training.loop import Round, Tree, losses_on, single_precision, train
from entropdf.training.objectives import conditional_likelihood
from entropdf.training.validation import Plateaus, RowSampler, held_out, padded_blocks, stacking_weights

WIDTH = 40
PARTS = 5
BATCH = 128
LONG_BATCH = 256
RATE = 6e-3
STEPS = 50  # in a round


class ChainRows:
    """The rows as a chain's networks see them."""

    def __init__(self, chain: Chain, x: Array) -> None:
        def encode(block: Array) -> Array:
            scores, _, compressed = chain.scores(block)
            return np.c_[network_inputs(compressed, scores)[:, :-2], scores[1:].T.clip(-9, 9)]

        table = in_blocks(lambda block: encode(block).astype(np.float32), x)
        self.inputs, self.scores = np.split(table, [2 * chain.dim - 2], axis=1)
        visible = np.arange(2 * chain.dim - 2) < 2 * np.arange(1, chain.dim)[:, None]
        self.masks = visible[..., None].astype(np.float32)

    def batch(self, rows: Array, mass: Array | None = None) -> Tree:
        mass = np.full(rows.shape, 1 / rows.shape[-1]) if mass is None else mass
        return self.inputs[rows], self.scores[rows].mT, mass.astype(np.float32)


def initial_networks(masks: Array, folds: int, rng: Generator) -> list[tuple[Array, Array]]:
    """Networks that start close to the standard normal."""
    links, inputs, _ = masks.shape
    layers = initial_layers((inputs, WIDTH, WIDTH, 3 * PARTS), (folds, links), rng)
    first = layers[0][0] * masks * np.sqrt(inputs / masks.sum(1, keepdims=True)) * 1.2
    start = np.r_[np.zeros(PARTS), np.linspace(-0.7, 0.7, PARTS), np.full(PARTS, -0.15)]
    return [(first, layers[0][1]), layers[1], (layers[-1][0] * 0.05, layers[-1][1] * 0 + start)]


def head_of(layers: Tree, link: int) -> Head:
    own = [(weights[:, link - 1], biases[:, link - 1]) for weights, biases in layers]
    return Head(((own[0][0][:, : 2 * link], own[0][1]), *own[1:]), 1 - PLAIN_SHARE)


def add_networks(
    fit: ChainFit, x: Array, weights: Array, folds: int, rounds: int, rng: Generator
) -> ChainFit:
    """Links keep their network only where it gains on held-out rows."""
    rows = ChainRows(fit.chain, x)
    tests = held_out(len(x), folds, min(0.25, max(0.1, 300 / len(x)), 4000 / len(x)), rng)
    draw, blocks = (
        RowSampler(weights * ~tests, rng),
        [rows.batch(*block) for block in padded_blocks(tests, weights, 256)],
    )
    schedule = Plateaus(
        RATE,
        patience=3 + min(len(x) // 2500, 4),
        worthwhile=3e-4 * x.shape[1],
    )
    averaging = 1 - np.clip(50.0 / len(x), 0.005, 0.05)

    def batches() -> Iterator[Round]:
        for _ in range(rounds):
            yield Round(rows.batch(draw(STEPS, BATCH)), schedule.rate, averaging, 100.0 / weights.sum())

    def validate(layers: Tree) -> Array:
        return np.sum(
            [losses_on(conditional_likelihood, layers, block, rows.masks) for block in blocks], axis=0
        )

    start = single_precision(initial_networks(rows.masks, folds, rng))
    layers = train(conditional_likelihood, start, batches(), rows.masks, validate, schedule)

    tested = tests.any(0)
    links, gains, parameters = list(fit.chain.links), np.zeros(len(x)), fit.parameters
    for j in range(1, len(links)):
        head, u = head_of(layers, j), rows.scores[:, j - 1].astype(float)
        gain = np.zeros(len(x))
        for fold, own in enumerate(tests):
            log_density = head.member(fold)(rows.inputs[own, : 2 * j]).log_density(u[own])
            gain[own] = log_density + 0.5 * (u[own] ** 2 + LOG_2PI)
        share = stacking_weights(np.array([gain, 0 * gain])[:, tested], weights[tested])[0]
        gain = np.logaddexp(gain + np.log(share + 1e-12), np.log1p(-share + 1e-12))
        if gain @ weights > 1.5 * folds:  # each fold's stopping point flatters it a little
            links[j] = replace(links[j], head=replace(head, share=min(share**0.5, head.share)))
            gains += gain
            parameters += sum(weights.size + biases.size for weights, biases in head.layers)
    if not gains.any():
        return fit
    return ChainFit(
        replace(fit.chain, links=tuple(links)), np.where(tested, fit.held_out + gains, np.nan), parameters
    )


def train_further(
    chain: Chain, layers: Tree, x: Array, weights: Array, stretch: tuple[float, float], rng: Generator
) -> Tree:
    """One pass over rows that are one `stretch` of a long training, which runs from 0 to 1."""
    rows, draw = ChainRows(chain, x), RowSampler(weights[None], rng)
    batches = draw((len(x) // (STEPS * LONG_BATCH) + 1) * STEPS, LONG_BATCH).reshape(-1, STEPS, 1, LONG_BATCH)
    rates = RATE * (0.01 + np.cos(np.pi / 2 * np.linspace(*stretch, len(batches))) ** 2)
    rounds = (Round(rows.batch(batch), rate, 0.99, 0.002) for batch, rate in zip(batches, rates, strict=True))
    start = list(layers) or initial_networks(rows.masks, 1, rng)
    return tuple(train(conditional_likelihood, start, rounds, rows.masks))


def with_networks(chain: Chain, layers: Tree) -> Chain:
    links = [replace(link, head=head_of(layers, j)) if j else link for j, link in enumerate(chain.links)]
    return replace(chain, links=tuple(links))
