"""entropdf and the estimators that people use instead, each as a function from an (n, d) sample to a Law."""

import warnings

import numpy as np
from laws import Law, frozen
from scipy import stats

import entropdf

warnings.filterwarnings("ignore")
FAMILIES = (
    stats.norm, stats.t, stats.cauchy, stats.logistic, stats.gumbel_r, stats.genextreme,
    stats.lognorm, stats.gamma, stats.expon, stats.weibull_min, stats.uniform, stats.beta,
)  # fmt: skip


def ours(x, **options):
    density = entropdf.fit(x, **options)
    return Law(
        lambda y: density.logpdf(y).reshape(len(y)), lambda n, rng: density.sample(n, rng).reshape(n, -1)
    )


def kde(x, factor=None):
    model = stats.gaussian_kde(x.T, factor)
    return Law(lambda y: model.logpdf(y.T), lambda n, rng: model.resample(n, rng).T)


def tuned_kde(x):
    """The bandwidth of best held-out likelihood, ignoring the worst 1% of the rows."""
    tests, rest = np.split(x, [min(len(x) // 4, 300)])
    factors = np.geomspace(0.005 if x.shape[1] == 1 else 0.04, 1, 12)
    scores = [stats.trim1(kde(rest, factor).logpdf(tests), 0.01, "left").mean() for factor in factors]
    return kde(x, factors[np.argmax(scores)])


def best_family(x):
    """Twelve of SciPy's families by maximum likelihood; the one of lowest BIC."""

    def bic(law):
        return np.nan_to_num(
            len(law.args) * np.log(len(x)) - 2 * law.logpdf(x).sum(), nan=np.inf, neginf=np.inf
        )

    return frozen(min((family(*family.fit(x[:, 0])) for family in FAMILIES), key=bic))


def gaussian_mixture(x):
    from sklearn.mixture import GaussianMixture

    models = [GaussianMixture(k, tol=1e-4, random_state=0).fit(x) for k in (1, 2, 3, 4, 6, 9, 13, 20)]
    model = min(models, key=lambda model: model.bic(x))
    return Law(model.score_samples, lambda n, rng: model.sample(n)[0])


def kde1d(x):
    from pyvinecopulib.core import Kde1d

    model = Kde1d()
    model.fit(np.ascontiguousarray(x[:, 0]))
    return model


def vine(x):
    """pyvinecopulib: local-polynomial margins under a nonparametric vine copula."""
    if x.shape[1] == 1:
        line = kde1d(x)
        return Law(
            lambda y: np.log(line.pdf(y[:, 0].copy())), lambda n, rng: line.icdf(rng.random(n))[:, None]
        )
    from pyvinecopulib.sklearn import VineDensity

    model = VineDensity(batch_size=10_000).fit(x)
    return Law(model.score_samples, lambda n, rng: np.asarray(model.sample(n, random_state=0)))


def spline_flow(x):
    """zuko's neural spline flow, three transforms of 64 by 64, stopped early on a tenth of the rows."""
    import torch
    import zuko

    torch.manual_seed(0)
    tests, rows = torch.tensor(x).float().tensor_split([len(x) // 10])
    flow = zuko.flows.NSF(x.shape[1], transforms=3, hidden_features=[64, 64])
    adam = torch.optim.Adam(flow.parameters(), lr=2e-3)
    halving = torch.optim.lr_scheduler.ReduceLROnPlateau(adam, factor=0.5, patience=4)
    losses, kept = [], None
    while len(losses) < 200 and (not losses or len(losses) - np.argmin(losses) <= 15):
        for batch in torch.randperm(len(rows)).split(min(256, len(rows) // 8)):
            adam.zero_grad()
            flow().log_prob(rows[batch]).mean().neg().backward()
            adam.step()
        with torch.no_grad():
            losses.append(-float(flow().log_prob(tests).mean()))
        halving.step(losses[-1])
        if losses[-1] == min(losses):
            kept = {name: value.clone() for name, value in flow.state_dict().items()}
    flow.load_state_dict(kept)
    flow.requires_grad_(False)

    def logpdf(y):  # in blocks, which is faster than all at once
        return (
            torch.cat([flow().log_prob(block) for block in torch.tensor(y).float().split(4096)])
            .double()
            .numpy()
        )

    def sample(n, rng):
        return (
            torch.cat([flow().sample((len(block),)) for block in torch.empty(n).split(4096)]).double().numpy()
        )

    return Law(logpdf, sample)


def standardised(fit):
    """Peers get columns of mean 0 and standard deviation 1, as a careful user would give them."""

    def fit_scaled(x):
        mean, sd = x.mean(0), x.std(0)
        law = fit((x - mean) / sd)
        return Law(
            lambda y: law.logpdf((y - mean) / sd) - np.log(sd).sum(),
            lambda n, rng: mean + sd * law.sample(n, rng),
        )

    return fit_scaled


def peers_for(dim):
    peers = {"SciPy KDE": kde, "tuned KDE": tuned_kde, "Gaussian mixture": gaussian_mixture}
    peers |= {"vine": vine} if dim <= 20 else {}  # past that, a nonparametric vine takes many minutes
    peers |= {"best family": best_family} if dim == 1 else {"spline flow": spline_flow}
    return {name: standardised(fit) for name, fit in peers.items()}
