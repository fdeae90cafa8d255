"""`check`, `compare`, `study`, `uncertainty` and `mmd2`, on counts and categories."""

import numpy as np
import pytest
from scipy import stats

import entropdf
from entropdf import DataError
from entropdf.assess import mmd
from entropdf.assess.refits import described, refit
from entropdf.assess.uncertainty import Uncertainty
from entropdf.data.source import read_measurements

LETTERS, SHARES = np.array(list("abcdef")), np.array([0.3, 0.25, 0.2, 0.1, 0.1, 0.05])


@pytest.fixture
def r():
    return np.random.default_rng(0)


def table(n, r):
    """The levels' effects follow no order."""
    level = r.choice(6, n, p=SHARES)
    return {"g": LETTERS[level], "y": r.normal(np.take([0, 1, -1, 1, -1, 1], level))}


@pytest.fixture(scope="module")
def joint():
    return entropdf.fit(table(2000, np.random.default_rng(1)), effort="fast")


def test_a_category_passes_on_its_own_draws_and_fails_on_swapped_shares(r):
    density = entropdf.fit(r.choice(LETTERS, 5000, p=SHARES))
    results = [entropdf.check(density, density.sample_table(300, seed), rng=seed) for seed in range(100)]
    assert 88 <= sum(map(bool, results)) < 100
    assert [f.name for f in results[0].checks if f.status == "skipped"] == ["cdf band", "tails", "mmd"]
    swapped = entropdf.check(density, r.choice(LETTERS, 300, p=SHARES[[0, 1, 5, 3, 4, 2]]))
    assert not swapped["marginals"].passed and "x = f" in swapped["marginals"].detail


def test_new_rows_with_fewer_labels_keep_their_meaning(r):
    density = entropdf.fit(np.repeat(["a", "b", "c"], [1, 899, 100]))
    assert entropdf.check(density, np.repeat(["c", "b"], [20, 180])).passed
    assert not entropdf.check(density, np.repeat(["c", "b"], [180, 20])).passed
    assert "x = z is impossible" in entropdf.check(density, ["z"] * 20).verdict


def test_a_count(r):
    density = entropdf.fit(r.poisson(0.5, 5000), effort="fast")
    samples = r.poisson(0.5, (10, 400))
    assert sum(entropdf.check(density, new, rng=seed).passed for seed, new in enumerate(samples)) >= 8
    assert not entropdf.check(density, r.negative_binomial(0.5, 0.5, 400))["marginals"].passed
    assert (
        "row 400: x = 1.5 is impossible" in entropdf.check(density, np.r_[samples[0], 1.5])["support"].detail
    )


def test_lost_dependence_on_a_category(joint, r):
    rows = table(300, r)
    assert entropdf.check(joint, rows).passed
    result = entropdf.check(joint, {**rows, "g": r.permutation(rows["g"])})
    assert not result["dependence"].passed and result["marginals"].passed


def test_compare_scores_probabilities(r):
    result = entropdf.compare(x := r.poisson(4, 600), ["auto", "sliced-normal"], folds=3, effort="fast")
    truth = stats.poisson(4).logpmf(x).mean()
    assert all(truth - 0.12 < score.log_likelihood < truth + 0.03 for score in result.scores)
    assert "rounded measurements to sliced-normal" in result.notes[0]
    result = entropdf.compare(r.choice(LETTERS, 600, p=SHARES), ["auto", "maxent"])
    assert [score.log_likelihood for score in result.scores] == pytest.approx(
        [-stats.entropy(SHARES)] * 2, abs=0.06
    )
    assert "can't honour categories" in dict(result.skipped)["maxent"]


def test_a_refit_keeps_kinds_levels_and_bounds(r):
    def without_first(data, **options):
        rows = read_measurements(data, **options)
        return refit(described(rows), rows.rows(np.arange(1, len(rows))), effort="fast")

    gears = without_first(np.repeat([3, 4, 6], [1, 150, 50]), kinds="category")
    assert gears.levels == {"x": (3, 4, 6)} and gears.pdf([4, 6]) == pytest.approx([0.75, 0.25], abs=0.01)
    assert without_first(np.r_[0, r.poisson(30, 199)]).kinds == ("count",)
    assert without_first(np.r_[-1, r.gamma(9, size=199)]).support[0, 0] == -np.inf


def test_study_follows_shares_even_of_a_flag_seen_once(r):
    bundle = entropdf.study(np.arange(100) == 7, runs=6, vary="sample").reproducibility
    assert bundle.table["share of x = True"]["max"] < 0.021
    law = entropdf.fit(np.repeat(["a", "b", "c"], [1, 699, 300]))
    bundle = entropdf.study(law, runs=8, rows=400, vary="sample").reproducibility
    assert len({density.levels["x"] for density in bundle.densities}) == 2
    assert bundle.table["L1 error"]["max"] < 0.15 > bundle.table["L1 between fits"]["max"]


@pytest.mark.parametrize(
    ("draw", "statistic"),
    [
        (lambda r: r.choice(LETTERS, 900, p=SHARES), lambda x: x == "c"),
        (lambda r: r.choice([0.1, 0.2, 0.8, 3, 42], 900), lambda x: x),
        (lambda r: r.poisson(0.3, 900), lambda x: x),
        (lambda r: r.geometric(0.1, 900) * (r.random(900) < 0.6), lambda x: x == 0),
    ],
    ids=["category", "levels", "count", "surplus of zeros"],
)
def test_intervals_are_those_of_a_mean(r, draw, statistic):
    density = entropdf.fit(x := draw(r), effort="fast")
    grid = np.arange(200) if density.kinds == ("count",) else np.unique(x)
    ends = Uncertainty.of(density).interval(lambda other: other.pdf(grid) @ statistic(grid))
    values = statistic(x).astype(float)
    np.testing.assert_allclose((ends - values.mean()) / stats.sem(values), [-1.645, 1.645], atol=0.45)


def test_no_interval_passes_an_inferred_bound(r):
    doubt = entropdf.uncertainty(np.abs(r.normal(2, 1, 80)), effort="fast")
    assert doubt.interval(lambda other: other.ppf(1e-9))[0] >= 0 == doubt.band(-1e-9, kind="cdf")[1]


def test_levels_lie_one_apart_in_mmd(r, monkeypatch):
    gap = 1 - np.exp(-0.5 / 0.5**2)
    assert entropdf.mmd2(list("aabb"), list("bbzz")) == pytest.approx(0.5 * gap)
    assert entropdf.mmd2(entropdf.fit(list("abbc")), list("bbcc")) == pytest.approx(0.125 * gap)
    with pytest.raises(DataError, match="category on one side"):
        entropdf.mmd2(list("aabb"), [0.5, 2.5])
    a, b = table(800, r), table(800, r)
    shuffled = {"y": b["y"], "g": r.permutation(b["g"])}
    assert 4 * entropdf.mmd2(a, b) < (exact := entropdf.mmd2(a, shuffled))
    monkeypatch.setattr(mmd, "MAX_EXACT_POINTS", 10)
    assert entropdf.mmd2(a, shuffled) == pytest.approx(exact, rel=0.15)
