"""Conditional densities beside NGBoost and LightGBM, and how their intervals cover.

python benchmarks/conditional.py peers FOLDER [SPLITS]   CSV files whose last column is modelled
python benchmarks/conditional.py batches
python benchmarks/conditional.py coverage
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from laws import RANDOM, print_table
from scipy import stats
from speed import timed

import entropdf

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def own(x, y):
    model = entropdf.fit(x.assign(y=y), given=list(x))
    return lambda x: ((laws := model.conditional(x)).ppf(LEVELS[:, None]), laws.logpdf)


def ngboost(x, y):
    """As in its paper: up to 2000 trees, as many as a fifth of the rows favour."""
    from ngboost import NGBRegressor

    x, y, held = x.to_numpy(float), y.to_numpy(float), len(x) // 5
    model = NGBRegressor(n_estimators=2000, verbose=False, random_state=0)
    model.fit(x[held:], y[held:], X_val=x[:held], Y_val=y[:held], early_stopping_rounds=50)

    def predict(x):
        laws = stats.norm(**model.pred_dist(x.to_numpy(float), max_iter=model.best_val_loss_itr).params)
        return laws.ppf(LEVELS[:, None]), laws.logpdf

    return predict


def lightgbm(x, y):
    from lightgbm import LGBMRegressor

    options = {"objective": "quantile", "n_estimators": 300, "learning_rate": 0.05, "verbose": -1}
    models = [LGBMRegressor(alpha=level, **options).fit(x, y) for level in LEVELS]
    return lambda x: (np.sort([model.predict(x) for model in models], 0), lambda y: np.nan * y)


def peers(folder, splits=20):
    """Nine tenths of the rows are fitted. Sets of 5000 rows or more get a fifth of the splits."""

    def lines():
        for path in sorted(Path(folder).glob("*.csv")):
            table, shuffler = pd.read_csv(path), np.random.RandomState(1)
            x, y, results = table.iloc[:, :-1], table.iloc[:, -1], {own: [], ngboost: [], lightgbm: []}
            for _ in range(int(splits) if len(table) < 5000 else max(int(splits) // 5, 1)):
                train, test = np.split(shuffler.permutation(len(table)), [round(0.9 * len(table))])
                for method, found in results.items():
                    predict, fitting = timed(lambda: method(x.iloc[train], y.iloc[train]))  # noqa: B023
                    (quantiles, logpdf), predicting = timed(lambda: predict(x.iloc[test]))  # noqa: B023
                    errors = (truth := y.to_numpy()[test]) - quantiles
                    pinball = np.mean(errors * (LEVELS[:, None] - (errors < 0)))
                    covered = np.mean((errors[0] >= 0) & (errors[-1] <= 0))
                    found.append((-logpdf(truth).mean(), pinball, covered, fitting, 1000 * predicting))
            for method, found in results.items():
                figures = map(format, np.mean(found, 0), (".2f", ".3g", ".0%", ".2g", ".0f"), strict=True)
                yield [path.stem, "entropdf" if method is own else method.__name__, *figures]

    print_table(["Set", "Method", "Loss", "Pinball", "90% covers", "Fit, s", "Predict, ms"], lines())


def batches():
    rng = np.random.default_rng(0)
    for name, law in RANDOM.items():
        if (dim := int(name.split()[-1])) <= 10:
            x, rows = (
                law.sample(2000, rng),
                pd.DataFrame(law.sample(100_000, rng)[:, 1:], columns=range(1, dim)),
            )
            model, joint = entropdf.fit(x, given=range(1, dim)), entropdf.fit(x)
            given = timed(lambda: model.conditional(rows).ppf(0.1))[1]  # noqa: B023
            many = timed(lambda: joint.conditional(rows[:2000]).ppf(0.1))[1] / 2000  # noqa: B023
            one = timed(lambda: [joint.conditional(dict(rows.loc[k])).ppf(0.1) for k in range(5)])[1] / 5  # noqa: B023
            print(f"{name}: 1e5 quantiles in {given:.2f} s; joint {1e3 * many:.2f} ms, {1e3 * one:.0f} alone")


def coverage(runs=200):
    levels = np.array([300.0, 350, 400, 450, 500])
    designs = {
        "lognormal, power law": lambda s: stats.lognorm(0.5, scale=3e6 * (s / 300) ** -8),
        "Weibull, exponential law": lambda s: stats.weibull_min(2, scale=3e6 * np.exp(6 - s / 50)),
        "lognormal, fatigue limit at 180": lambda s: stats.lognorm(
            0.4, scale=2e6 * ((s - 180) / 120) ** -3.5
        ),
    }

    def lines():
        for name, law in designs.items():
            stress, asked, found = np.repeat(levels, 12), np.array([400.0, 250]), []
            for seed in range(int(runs)):
                cycles, truth = law(stress).rvs(random_state=seed), law(asked).ppf(0.1)
                rows = {"stress": stress, "cycles": np.minimum(cycles, 3e6)}
                doubt = entropdf.uncertainty(
                    rows, given="stress", right_censored=cycles > 3e6, replicates=199
                )
                low, high = doubt.interval(lambda model, asked=asked: model.conditional(asked).ppf(0.1))
                close = np.abs(np.log(doubt.density.conditional(asked).ppf(0.1) / truth)) < np.log(1.7)
                found.append((close, (low < truth) & (truth < high), low < truth))
            yield [name, *(f"{inside:.0%}, {outside:.0%}" for inside, outside in np.mean(found, 0))]

    print_table(["Life", "Within a factor of 1.7", "In the 90% interval", "Above its lower end"], lines())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
