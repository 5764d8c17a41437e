"""Densities, draws and fits beside SciPy, NumPy and the `dirichlet` package."""

from functools import partial

import dirichlet
import numpy as np
from harness import THREADS, compare, header, parse_options, row, warm_race
from scipy import stats

import dirigram as dg

ALPHA = np.linspace(0.5, 5, 10)
P = ALPHA / ALPHA.sum()
COLUMNS = "Peer (threads)", "dirigram (threads)", "Ratio (range)", "Target"
random = np.random.default_rng(0)


def contest(name, theirs, ours, target=None, *, threads, repeats):
    compare(name, *warm_race((theirs, 1), (ours, threads), repeats=repeats), target)


def densities(rows, contest, alpha=ALPHA, n=100, target=2, note=""):
    """Both sides build the distribution once. SciPy's Dirichlet wants the outcomes on the first axis."""
    x = random.dirichlet(alpha, rows)
    counts = random.multinomial(n, x)
    for name, theirs, ours, their_data, our_data in [
        ("Dirichlet", stats.dirichlet(alpha).logpdf, dg.Dirichlet(alpha).logpdf, np.ascontiguousarray(x.T), x),
        ("multinomial", stats.multinomial(n, P).logpmf, dg.Multinomial(n, P).logpmf, counts, counts),
        (
            "Dirichlet-multinomial",
            stats.dirichlet_multinomial(alpha, n).logpmf,
            dg.DirichletMultinomial(alpha, n).logpmf,
            counts,
            counts,
        ),
    ]:
        np.testing.assert_allclose(ours(our_data), theirs(their_data), atol=1e-6)
        contest(name + note, partial(theirs, their_data), partial(ours, our_data), target)


def further_densities(rows, contest):
    """Parameters that differ from row to row, and two outcomes."""
    alpha = random.uniform(0.5, 5, (rows, 10))
    p = random.dirichlet(ALPHA, rows)
    counts, x = random.multinomial(100, p), p[:, 0].copy()
    for name, theirs, ours, parameters, data in [
        ("multinomial, a p for each row", stats.multinomial, dg.Multinomial, (100, p), counts),
        (
            "Dirichlet-multinomial, an α for each row",
            stats.dirichlet_multinomial,
            dg.DirichletMultinomial,
            (alpha, 100),
            counts,
        ),
        ("binomial", stats.binom, dg.Binomial, (100, 0.3), counts[:, 0].copy()),
        ("beta", stats.beta, dg.Beta, (2, 3), x),
    ]:
        method = "logpdf" if data is x else "logpmf"
        calls = [partial(getattr(kind(*parameters), method), data) for kind in (theirs, ours)]
        np.testing.assert_allclose(calls[1](), calls[0](), atol=1e-6)
        contest(name, *calls)


def draws(size, contest):
    n = 100
    for name, theirs, ours in [
        ("Dirichlet", partial(random.dirichlet, ALPHA, size), dg.Dirichlet(ALPHA)),
        ("Dirichlet, α = 0.01", partial(random.dirichlet, [0.01] * 10, size), dg.Dirichlet([0.01] * 10)),
        ("multinomial", partial(random.multinomial, n, P, size), dg.Multinomial(n, P)),
        (
            "Dirichlet-multinomial",
            lambda: random.multinomial(n, random.dirichlet(ALPHA, size)),
            dg.DirichletMultinomial(ALPHA, n),
        ),
        ("categorical", partial(random.choice, 10, size, p=P), dg.Categorical(P)),
        ("beta", partial(random.beta, 2, 3, size), dg.Beta(2, 3)),
        ("binomial", partial(random.binomial, n, 0.3, size), dg.Binomial(n, 0.3)),
    ]:
        contest(name, theirs, partial(ours.rvs, size, random), 1 if size else None)


def main():
    options = parse_options(__doc__, repeats=5, rows={"type": int, "default": 1_000_000})
    batch, single = (partial(contest, threads=threads, repeats=options.repeats) for threads in (THREADS, 1))
    header(f"Log density of {options.rows:,} ten-outcome rows, against SciPy", *COLUMNS)
    densities(options.rows, batch)
    densities(options.rows, batch, 1e5 * ALPHA, 10**6, None, ", Σα and n of 1e6 or more")
    further_densities(options.rows, batch)
    header("Log density of one point, against SciPy", *COLUMNS)
    densities(None, single)

    header(f"{options.rows:,} draws, against NumPy", *COLUMNS)
    draws(options.rows, batch)
    header("One draw, against NumPy", *COLUMNS)
    draws(None, single)
    header("One draw, against SciPy", *COLUMNS)
    for name, *pair in [
        ("Dirichlet", stats.dirichlet(ALPHA), dg.Dirichlet(ALPHA)),
        ("multinomial", stats.multinomial(100, P), dg.Multinomial(100, P)),
        ("beta", stats.beta(2, 3), dg.Beta(2, 3)),
        ("binomial", stats.binom(100, 0.3), dg.Binomial(100, 0.3)),
    ]:
        single(name, *(partial(distribution.rvs, random_state=random) for distribution in pair), 1)

    header("Fit to proportions, against dirichlet.mle", *COLUMNS)
    for rows in 100, options.rows // 100:
        x = random.dirichlet(ALPHA, rows)
        np.testing.assert_allclose(dg.Dirichlet.fit(x).alpha, dirichlet.mle(x), rtol=1e-2)
        batch(f"{rows:,} rows", partial(dirichlet.mle, x), partial(dg.Dirichlet.fit, x), 1)
    header("Fit to counts, which no peer has", "dirigram (threads)")
    counts = dg.DirichletMultinomial(ALPHA, 100).rvs(options.rows, random)
    row(
        f"{options.rows:,} rows",
        *warm_race((partial(dg.DirichletMultinomial.fit, counts), THREADS), repeats=options.repeats),
    )


if __name__ == "__main__":
    main()
