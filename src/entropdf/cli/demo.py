"""`demo`: the main job, on simulated data whose true law is known."""

from pathlib import Path
from typing import Annotated

lazy import numpy as np

import entropdf
from entropdf.cli.fitting import Pictures
from entropdf.cli.options import Seed, option
from entropdf.cli.output import note, say, say_table
from entropdf.cli.paths import check_outputs
lazy from entropdf.assess import answers
lazy from entropdf.cli.tables import write_table
lazy from entropdf.data.files.arrow import numpy_batch

NAME, ROWS, LOAD = "strength_MPa", 600, 300.0
# Parts with a surface flaw, and sound ones: the share of each, and its Weibull law.
SHARES, MODULI, SCALES = (0.25, 0.75), (12.0, 18.0), (430.0, 560.0)


def demo(
    folder: Annotated[Path, option("FOLDER", "Where to write the files.", "-o", "--output")] = Path(),
    seed: Seed = 0,
) -> None:
    """Fit simulated strength tests, and write a report."""
    data, model, image, page = (folder / f"entropdf-demo.{end}" for end in ("csv", "model", "png", "html"))
    check_outputs([], data, model, page, image=image)
    rng = np.random.default_rng(seed)
    kind = rng.choice(len(SHARES), ROWS, p=SHARES)
    strengths = np.take(SCALES, kind) * rng.weibull(np.take(MODULI, kind))
    write_table(iter([numpy_batch({NAME: strengths.round(1)})]), data)
    density = entropdf.fit(data, bounds=(0, None), rng=seed)
    density.save(model)
    note(f"Wrote {data} and {model}")
    Pictures(image, page).write(density, data, bounds=(0, None), rng=seed)

    bracket = answers.bracket_of(density, lambda same: same, 0.9, seed)
    median, design = answers.quantiles(density, [0.5, 0.01], False, bracket)[NAME]
    failure, _ = answers.probability(density, {}, {NAME: LOAD}, bracket)
    stress = np.linspace(0, 700, 7001)
    true_cdf = -np.expm1(-((stress[:, None] / SCALES) ** MODULI)) @ SHARES
    lines = [
        ("Median strength, MPa", *median.texts(), f"{np.interp(0.5, true_cdf, stress):.1f}"),
        ("Strength that 99% exceed, MPa", *design.texts(), f"{np.interp(0.01, true_cdf, stress):.1f}"),
        (
            f"Probability of failure at {LOAD:g} MPa",
            *failure.texts(),
            f"{np.interp(LOAD, stress, true_cdf):.3g}",
        ),
    ]
    say(f"{ROWS} simulated ceramic parts, {SHARES[0]:.0%} with a surface flaw. The fit is not told so.\n")
    say(f"{density.report}\n")
    say_table([("", "fitted", "90% interval", "truth"), *lines])
    say("\nAbout one such interval in ten misses the truth. --seed simulates other tests.")
    say(f"Open {page} in a browser. Then try: entropdf quantile {model} 0.001")
