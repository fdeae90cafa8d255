import numpy as np
import pandas as pd
import pytest
from scipy import stats

import entropdf


def test_gaps_follow_the_conditional_law_along_a_narrow_ridge():
    r = np.random.default_rng(0)
    a = r.normal(size=3000)
    b = 0.6 * a + 0.8 * r.normal(size=3000)
    density = entropdf.fit({"a": a, "b": b, "c": b + 0.02 * r.normal(size=3000)}, effort="fast")
    rows = np.repeat([[1, np.nan, np.nan], [np.nan, 0.5, np.nan], [np.nan] * 3], 1000, axis=0)
    filled = pd.DataFrame(density.impute(rows, rng=0)).to_numpy()
    np.testing.assert_array_equal(filled[~np.isnan(rows)], rows[~np.isnan(rows)])
    for values, law in (
        (filled[:1000, 1], (0.6, 0.8)),
        (filled[1000:2000, 0], (0.3, 0.8)),
        (filled[2000:, 2], (0, 1)),
    ):
        assert stats.kstest(values, stats.norm(*law).cdf).statistic < 0.06
    assert np.std(filled[:, 2] - filled[:, 1]) == pytest.approx(0.02, rel=0.1)


def test_gaps_are_filled_like_the_data():
    r = np.random.default_rng(0)
    large = r.random(600) < 0.3
    frame = pd.DataFrame(
        {"size": np.where(large, "large", "small"), "mass": np.round(r.normal(20 + 10 * large), 1)}
    )
    density = entropdf.fit(frame, effort="fast")
    rows = pd.DataFrame({"mass": [30.123, 20, None], "size": [None, None, "large"], "other": 1})
    filled = density.impute(rows, rng=0)
    assert filled["size"].tolist() == ["large", "small", "large"]
    assert filled["mass"].tolist() == [30.123, 20, round(filled["mass"][2], 1)]
    assert 26 < filled["mass"][2] < 34
    assert density.impute(frame[:5])["mass"].tolist() == frame["mass"][:5].tolist()
    assert density.marginal("size").impute(["small", None])["size"][1] in ("small", "large")
    with pytest.raises(entropdf.DataError, match="row 1, 'size' is impossible"):
        density.impute({"size": ["small", "huge"], "mass": [np.nan, np.nan]})
