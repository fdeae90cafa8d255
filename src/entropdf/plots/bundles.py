"""The fits of a study, drawn over one another."""

import numpy as np

from entropdf.assess.study import Study
from entropdf.plots.line import slots_of, view_of
from entropdf.plots.style import FIT, Picture, label, new_figure


def study_figure(study: Study) -> Picture:
    """A panel for each bundle of a study in one dimension."""
    bundles = {name: bundle for name, bundle in vars(study).items() if bundle}
    figure = new_figure(4.8 * len(bundles), 3.8)
    panels = figure.subplots(1, len(bundles), sharex=True, sharey=True, squeeze=False)[0]
    first = next(iter(bundles.values())).densities[0]
    slots, x = slots_of(first), view_of(first).grid(600)
    for axes, (name, bundle) in zip(panels, bundles.items(), strict=True):
        if slots:
            masses = [slots.masses(density.cdf) for density in bundle.densities]
            axes.plot(
                slots.middles, np.transpose(masses), "_", color=FIT, alpha=0.4, ms=150 / len(slots.middles)
            )
            axes.set_xlim(slots.limits)
            slots.mark(axes, "x", 50)
        else:
            axes.plot(x, bundle.pdf(x).T, color=FIT, linewidth=0.8, alpha=0.4)
        axes.set_title(f"{name.title()}: {bundle.description}", fontsize=10)
        label(axes, first.names[0], "Probability" if slots else "Probability density")
    panels[0].set_ylim(bottom=0)
    return figure
