"""The fits of a study, drawn over one another."""

from entropdf.assess.study import Study
from entropdf.plots.line import view_of
from entropdf.plots.style import FIT, Picture, label, new_figure


def study_figure(study: Study) -> Picture:
    """A panel for each bundle of a study in one dimension."""
    bundles = {name: bundle for name, bundle in vars(study).items() if bundle}
    figure = new_figure(4.8 * len(bundles), 3.8)
    panels = figure.subplots(1, len(bundles), sharex=True, sharey=True, squeeze=False)[0]
    view = view_of(next(iter(bundles.values())).densities[0])
    x = view.grid(600)
    for axes, (name, bundle) in zip(panels, bundles.items(), strict=True):
        axes.plot(x, bundle.pdf(x).T, color=FIT, linewidth=0.8, alpha=0.4)
        axes.set_title(f"{name.title()}: {bundle.description}", fontsize=10)
        label(axes, view.column.name, "Probability density")
    panels[0].set_ylim(bottom=0)
    return figure
