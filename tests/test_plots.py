"""What the pictures show, read back from their artists."""

import io

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.contour import ContourSet
from scipy import stats

import entropdf
from entropdf.data.source import read_measurements
from entropdf.plots.observed import Observed

rng = np.random.default_rng(0)
NORMAL, LIFE, STOP = rng.normal(size=4000), rng.weibull(2, 4000), rng.uniform(0.3, 3, 4000)


def drawn(data, **options):
    return entropdf.plot(entropdf.fit(data, effort="fast", **options), data, **options)


@pytest.mark.parametrize(
    ("data", "options", "true_cdf"),
    [
        (np.round(3 * NORMAL), {}, stats.norm(0, 3).cdf),
        (NORMAL, {"weights": np.exp(NORMAL / 2)}, stats.norm(0.5).cdf),
        (np.minimum(LIFE, STOP), {"right_censored": LIFE > STOP}, stats.weibull_min(2).cdf),
        (np.floor(3 * NORMAL), {"interval_end": np.floor(3 * NORMAL) + 1}, stats.norm(0, 3).cdf),
        (30 * NORMAL + 180 - 720, {"periodic": (0, 360)}, stats.norm(180, 30).cdf),
        (LIFE * (NORMAL > 0), {}, lambda x: stats.weibull_min(2).cdf(x) / 2),
    ],
    ids=["rounded", "weighted", "censored", "intervals", "periodic", "point mass"],
)
def test_bars_and_curve_both_show_the_true_law(data, options, true_cdf):
    axes = drawn(data, **options).axes[0]
    heights, edges, _ = axes.patches[0].get_data()
    assert np.abs(heights * np.diff(edges) - np.diff(true_cdf(edges))).sum() < 0.11
    x, pdf = axes.lines[0].get_data()
    assert np.abs(pdf[1:] * np.diff(x) - np.diff(true_cdf(x))).sum() < 0.11


def test_run_outs_give_kaplan_meier():
    values, flags = np.minimum(LIFE, STOP)[:200], (LIFE > STOP)[:200]
    column = entropdf.fit(values, effort="fast").columns[0]
    observed = Observed.of(read_measurements(values, right_censored=flags), 0, column)
    expected = stats.ecdf(stats.CensoredData.right_censored(values, flags)).cdf.evaluate(observed.points)
    known = np.isfinite(observed.points)
    np.testing.assert_allclose(np.cumsum(observed.shares)[known], expected[known], atol=1e-6)


def test_an_outlier_leaves_the_bulk_in_view_and_is_still_shown():
    bulk, tails = drawn(np.r_[NORMAL[:999], 1e6]).axes
    assert 2 < bulk.get_xlim()[1] < 6 and "0.1% of the data" in bulk.get_title("right")
    assert tails.get_xlim()[1] >= 1e6


def test_names_are_plain_text_and_global_state_is_untouched():
    before = repr(dict.items(mpl.rcParams))  # reading the backend by its key would start pyplot
    figure = drawn({r"$\nosuch{$": NORMAL[:100]})
    figure.savefig(io.BytesIO())  # as mathematics, the name would not parse
    assert figure.axes[0].get_xlabel() == r"$\nosuch{$"
    assert figure.canvas.manager is None and repr(dict.items(mpl.rcParams)) == before


@pytest.mark.parametrize("dim", [2, 3])
def test_contours_hold_their_share_of_points_matched_by_name(dim):
    values = np.random.default_rng(1).normal(size=(1500, dim)).cumsum(1) * [1, 50, 2][:dim]
    data = dict(zip("abc", values.T, strict=False))
    figure = entropdf.plot(entropdf.fit(data, effort="fast"), dict(reversed(data.items())))
    points, *contours = next(axes for axes in figure.axes if axes.get_ylabel() == "b").collections
    np.testing.assert_array_equal(np.sort(points.get_offsets(), 0), np.sort(values[:, :2], 0))
    assert all(isinstance(contour, ContourSet) for contour in contours)
    shares = [contour.get_paths()[0].contains_points(values[:, :2]).mean() for contour in contours]
    np.testing.assert_allclose(shares, [0.5, 0.9, 0.99], atol=0.04)


def test_contours_beside_a_point_mass_hold_their_share_of_the_rest():
    values = np.c_[NORMAL, 1000 * LIFE * (STOP > 1.5)][:1000]
    main = drawn(values).axes[2]
    inside = main.collections[1].get_paths()[0].contains_points(values[values[:, 1] > 0])
    assert inside.mean() == pytest.approx(0.5, abs=0.06)


def test_a_wide_model_shows_some_columns_and_says_so():
    figure = entropdf.plot(entropdf.fit(np.random.default_rng(2).normal(size=(200, 9)), effort="fast"))
    assert len(figure.axes) == 36 and "first 8 of 9 columns" in figure.get_supxlabel()


def test_a_count_has_a_bar_and_a_stem_for_each_value():
    axes = drawn(x := np.random.default_rng(3).poisson(2, 1000)).axes[0]
    k, masses = axes.lines[0].get_data()
    np.testing.assert_allclose(masses, stats.poisson(2).pmf(k), atol=0.03)
    assert [bar.get_height() for bar in axes.patches] == pytest.approx([np.mean(x == each) for each in k])


def test_many_levels_are_named_in_plain_text_and_the_rare_ones_pooled():
    counts = np.r_[np.full(200, 3), 400]
    figure = drawn(np.repeat([rf"$\no{{{k}$" for k in range(201)], counts))
    figure.savefig(io.BytesIO())
    named, ranked = figure.axes
    bars = {
        t.get_text(): bar.get_width() for t, bar in zip(named.get_yticklabels(), named.patches, strict=True)
    }
    assert len(bars) == 30 and len(ranked.lines[0].get_xdata()) == 201
    assert (bars[r"$\no{200$"], bars["(172 others)"]) == pytest.approx((0.4, 0.516))


def test_pairs_with_categories_show_ranges_and_boxes():
    flag = STOP[:1000] > 2
    data = {"g": np.where(flag, "hi", "lo"), "b": LIFE[:1000] > 1, "y": NORMAL[:1000] + 5 * flag}
    _, boxes, _, ranges, *_ = drawn(data).axes
    assert [text.get_text() for text in ranges.get_xticklabels()] == ["hi", "lo"]
    halves = np.array(ranges.collections[-1].get_segments())[..., 1]
    np.testing.assert_allclose(halves, [[4.33, 5.67], [-0.67, 0.67]], atol=0.2)
    seen, fitted = ([path.get_extents().size.prod() for path in c.get_paths()] for c in boxes.collections)
    assert seen[1] / sum(seen) == pytest.approx(np.mean(flag & data["b"]))
    np.testing.assert_allclose(fitted, seen, rtol=0.2)
