"""Pictures of distributions, restaurants and predictions. Each draws on `ax`, or on a new Axes, and returns it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dirigram.distributions.dirichlet import Beta, Dirichlet
from dirigram.distributions.draws import Seed, generator
from dirigram.errors import InputError
from dirigram.processes.restaurant import ChineseRestaurant

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.patches import Circle
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("dirigram.plot needs Matplotlib: pip install matplotlib") from error

if TYPE_CHECKING:
    from dirigram.lm.model import LanguageModel

__all__ = [
    "beta_densities",
    "draws",
    "next_words",
    "prior_and_posterior",
    "simplex",
    "surprisal",
    "table_growth",
    "tables",
]

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a "$" in a word is not mathematics
CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
SIMPLEX_STEPS = 120
MOST_DOTS = 40
TALLEST = 8  # a peak that is more times as high as any other would flatten them


def beta_densities(betas: Beta | Iterable[Beta | tuple[float, float]], ax: Axes | None = None) -> Axes:
    """Density curves. A peak that would flatten the others is cut off, and the legend gives its height.

    Args:
        betas: A `Beta`, or a list of them or of pairs (a, b).
        ax: The Axes to draw on; by default new ones.

    Returns:
        The Axes.
    """
    curves = [_single(beta if isinstance(beta, Beta) else Beta(*beta), Beta) for beta in _several(betas, Beta)]
    return _beta_curves(curves, [f"Beta({beta.a:g}, {beta.b:g})" for beta in curves], _axes(ax))


def simplex(dirichlet: Dirichlet, ax: Axes | None = None) -> Axes:
    """The density of a three-outcome Dirichlet on a triangle; darker is denser. A corner is a certain outcome.

    Args:
        dirichlet: One distribution over three outcomes. Its labels name the corners.
        ax: The Axes to draw on; by default new ones.

    Returns:
        The Axes.
    """
    if len(_single(dirichlet, Dirichlet).alpha) != 3:
        raise InputError(f"a triangle shows three outcomes, not {len(dirichlet.alpha)}; merge() some of them")
    ax = _axes(ax)
    grid = np.array(
        [(i, j, SIMPLEX_STEPS - i - j) for i in range(SIMPLEX_STEPS + 1) for j in range(SIMPLEX_STEPS + 1 - i)]
    )
    log_density = dirichlet.logpdf((grid + 0.25) / (SIMPLEX_STEPS + 0.75))  # just inside: the edges may be infinite
    ceiling = np.quantile(log_density, 0.9) if dirichlet.alpha.min() < 1 else log_density.max()
    height = np.exp(np.minimum(log_density - ceiling, 0))
    x, y = (grid @ CORNERS / SIMPLEX_STEPS).T
    ax.tricontourf(x, y, height, levels=np.linspace(0, 1.001, 14), cmap="Blues")
    ax.fill(*CORNERS.T, fill=False, edgecolor="0.3")
    names = _names(dirichlet) if dirichlet.labels else ["(1, 0, 0)", "(0, 1, 0)", "(0, 0, 1)"]
    for corner, name, lift in zip(CORNERS, names, (-0.06, -0.06, 0.05), strict=True):
        ax.text(corner[0], corner[1] + lift, name, ha="center", va="center", **LITERAL)
    ax.set(xlim=(-0.2, 1.2), ylim=(-0.12, 0.98), aspect="equal", title=_alpha_text(dirichlet))
    ax.set_axis_off()
    return ax


def draws(
    dirichlets: Dirichlet | Iterable[Dirichlet],
    size: int = 5,
    ax: Axes | None = None,
    *,
    random_state: Seed = None,
    rng: Seed = None,
) -> Axes:
    """A row of `size` bar charts for each Dirichlet. Each chart is one draw, and its frame is a probability of 1.

    Args:
        dirichlets: One `Dirichlet` or a list.
        size: The number of draws from each.
        ax: The Axes to draw on; by default new ones.
        random_state: A seed or a NumPy generator.
        rng: SciPy's newer name for `random_state`.

    Returns:
        The Axes.
    """
    rows = [_single(dirichlet, Dirichlet) for dirichlet in _several(dirichlets, Dirichlet)]
    ax, random = _axes(ax), generator(random_state, rng)
    for row, dirichlet in enumerate(rows):
        width = 0.9 / len(dirichlet.alpha)
        for column, draw in enumerate(dirichlet.rvs(size, random), start=1):
            ax.bar(column, 0.9, 0.9, bottom=-row - 0.45, color="0.94")
            lefts = column - 0.45 + width * (np.arange(len(draw)) + 0.5)
            ax.bar(lefts, 0.9 * draw, 0.85 * width, bottom=-row - 0.45, color=f"C{row}")
    ax.set_yticks(-np.arange(len(rows)), [_alpha_text(dirichlet) for dirichlet in rows])
    ax.set(xticks=range(1, size + 1), xlabel="draw", frame_on=False)
    ax.tick_params(length=0)
    return ax


def prior_and_posterior(
    prior: Beta | Dirichlet, posterior: Beta | Dirichlet, ax: Axes | None = None, *, level: float = 0.95
) -> Axes:
    """Two Betas as curves, or two Dirichlets as each outcome's mean and credible interval.

    Args:
        prior: A `Beta` or a `Dirichlet`.
        posterior: One of the same class, over the same outcomes.
        ax: The Axes to draw on; by default new ones.
        level: The probability inside each interval.

    Returns:
        The Axes.
    """
    if isinstance(prior, Beta):
        return _beta_curves([_single(prior, Beta), _single(posterior, Beta)], ["prior", "posterior"], _axes(ax))
    alpha = _single(prior, Dirichlet)._parameter_of(_single(posterior, Dirichlet))
    ax, places = _axes(ax), np.arange(len(alpha))
    for dirichlet, name, shift in (prior, "prior", -0.12), (Dirichlet(alpha), "posterior", 0.12):
        (means,) = ax.plot(places + shift, dirichlet.mean(), "o", label=name)
        ax.vlines(places + shift, *dirichlet.interval(level), color=means.get_color())
    ax.set_xticks(places, _names(prior), **LITERAL)
    ax.set(ylabel=f"probability, with {100 * level:g}% interval", ylim=(0, 1.12 * ax.get_ylim()[1]))
    ax.legend(frameon=False, loc="upper center", ncols=2)
    return ax


def tables(restaurant: ChineseRestaurant, ax: Axes | None = None, *, most: int = 40) -> Axes:
    """The `most` largest tables, with their labels and sizes, and a dot for each customer while there is room.

    Args:
        restaurant: The restaurant to show.
        ax: The Axes to draw on; by default new ones.
        most: The number of tables to show.

    Returns:
        The Axes.
    """
    shown = sorted(restaurant.tables, key=lambda table: -table.size)[:most]
    ax = _axes(ax)
    columns = max(1, min(len(shown), int(np.ceil((1.6 * len(shown)) ** 0.5))))
    colours: dict[Any, str] = {}
    for place, (label, size) in enumerate(shown):
        x, y, colour = place % columns, -(place // columns), colours.setdefault(label, f"C{len(colours)}")
        ax.add_patch(Circle((x, y), 0.33, color=colour, alpha=0.2, linewidth=0))
        for angle in np.linspace(0, 2 * np.pi, min(size, MOST_DOTS), endpoint=False):
            ax.add_patch(Circle((x + 0.39 * np.sin(angle), y + 0.39 * np.cos(angle)), 0.03, color=colour, linewidth=0))
        ax.text(x, y, f"{_text(label)}\n×{size}", ha="center", va="center", fontsize="small", **LITERAL)
    title = f"{restaurant.customers:,} customers at {restaurant.table_count:,} tables"
    ax.set_title(title if len(shown) == restaurant.table_count else f"{title}, the largest {len(shown)}")
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(-(max(len(shown) - 1, 0) // columns) - 0.5, 0.5), aspect="equal")
    ax.set_axis_off()
    return ax


def table_growth(
    restaurants: ChineseRestaurant | Iterable[ChineseRestaurant],
    customers: int = 1000,
    ax: Axes | None = None,
    *,
    runs: int = 3,
    random_state: Seed = None,
    rng: Seed = None,
) -> Axes:
    """Expected tables against customers for each restaurant's α and d, with simulated runs. None is changed.

    Args:
        restaurants: One `ChineseRestaurant` or a list.
        customers: Where the curves end.
        ax: The Axes to draw on; by default new ones.
        runs: The number of simulations for each.
        random_state: A seed or a NumPy generator.
        rng: SciPy's newer name for `random_state`.

    Returns:
        The Axes.
    """
    ax, random, seated = _axes(ax), generator(random_state, rng), np.arange(1, customers + 1)
    marks = np.unique(np.geomspace(1, max(customers, 1), 300).round())
    for restaurant in _several(restaurants, ChineseRestaurant):
        alpha, discount = restaurant.concentration, restaurant.discount
        (curve,) = ax.plot(marks, restaurant.expected_tables(marks), label=f"α = {alpha:g}, d = {discount:g}")
        for _ in range(runs):
            run = ChineseRestaurant(alpha, discount=discount, random_state=random)
            newest = np.maximum.accumulate([run.seat() for _ in seated])
            ax.step(seated, newest + 1, where="post", color=curve.get_color(), alpha=0.35, linewidth=0.8)
    ax.set(xlabel="customers", ylabel="tables", xlim=(0, customers), ylim=(0, None))
    ax.legend(frameon=False)
    return ax


def next_words(
    model: "LanguageModel",
    context: str | Sequence[str] = "",
    k: int = 10,
    ax: Axes | None = None,
    *,
    level: float = 0.95,
    bos: bool = True,
    kind: str = "credible",
) -> Axes:
    """The k most probable next words, each with its interval.

    Args:
        model: A language model that has credible intervals.
        context: The words before, as a string or a list.
        k: The number of words to show.
        ax: The Axes to draw on; by default new ones.
        level: The probability inside each interval.
        bos: Whether the context starts a sentence.
        kind: "credible" or "sampling", as for the model's `interval`.

    Returns:
        The Axes.
    """
    predictions = dict(model.predict(context, k=k, bos=bos))
    intervals = [model.interval(word, context, level, bos, kind=kind) for word in predictions]
    lows, highs = np.reshape(intervals, (-1, 2)).T
    ax, places = _axes(ax), -np.arange(len(predictions))
    ax.barh(places, list(predictions.values()), 0.7, alpha=0.45)
    ax.hlines(places, lows, highs, color="0.15")
    ax.set_yticks(places, [_text(word) for word in predictions], **LITERAL)
    ax.set_title(f"After “{_text(context if isinstance(context, str) else ' '.join(context))}”", **LITERAL)
    ax.set_xlabel(f"probability, with {100 * level:g}% interval")
    return ax


def surprisal(
    model: "LanguageModel", text: str, ax: Axes | None = None, *, level: float | None = 0.9, unit: str = "word"
) -> Axes:
    """Each word's surprisal along a text, with its sampling interval. An unknown word has a hollow mark.

    Args:
        model: A language model.
        text: One sentence, or a few.
        ax: The Axes to draw on; by default new ones.
        level: The probability inside each interval. None draws none, as a model without counts needs.
        unit: "word" or "token", as for the model's `surprisal`.

    Returns:
        The Axes.
    """
    table: Any = model.surprisal([text], unit=unit, entropy=False, level=level)
    ax, places, bits, unknown = _axes(ax), np.arange(len(table["word"])), table["surprisal"], table["unknown"]
    (line,) = ax.plot(places, bits, "o-")
    ax.plot(places[unknown], bits[unknown], "o", color=line.get_color(), markerfacecolor="white", zorder=3)
    if level is not None:
        ax.vlines(places, table["low"], table["high"], color=line.get_color(), alpha=0.5)
    ax.set_xticks(places, list(map(_text, table["word"])), rotation=45, ha="right", **LITERAL)
    ax.set(ylabel="surprisal in bits" + (f", with {100 * level:g}% interval" if level else ""), ylim=(0, None))
    return ax


def _beta_curves(betas: list[Beta], names: list[str], ax: Axes) -> Axes:
    peaks = []
    for beta, name in zip(betas, names, strict=True):
        # Points around the mean as well, so that a narrow peak is not missed.
        x = np.union1d(np.linspace(0.002, 0.998, 499), beta.mean() + beta.std() * np.linspace(-8, 8, 161))
        x = x[(x > 0) & (x < 1)]
        density = beta.pdf(x)
        ax.plot(x, density, label=name)
        peaks.append(density.max() if min(beta.a, beta.b) >= 1 else min(density.max(), 3 * beta.pdf(beta.mean()) + 2))
    top = 1.08 * max(peaks)
    if top > TALLEST * (second := sorted(peaks)[-2:][0]):
        top = 1.5 * second
    for line, peak in zip(ax.lines[-len(peaks) :], peaks, strict=True):
        if peak > top:
            line.set_label(f"{line.get_label()}, peak {peak:,.0f}")
    ax.set_ylim(0, top)
    ax.set(xlim=(0, 1), xlabel="probability of success", ylabel="density")
    ax.legend(frameon=False, fontsize="small")
    return ax


def _axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _several(items: Any, kind: type) -> list[Any]:
    several = [items] if isinstance(items, kind) or not isinstance(items, Iterable) else list(items)
    if not several:
        raise InputError(f"there is no {kind.__name__} to draw")
    return several


def _single(distribution: Any, kind: type[Beta] | type[Dirichlet]) -> Any:
    if not isinstance(distribution, kind) or distribution.batch_shape:
        raise InputError(f"this picture needs one {kind.__name__} at a time; found {distribution!r:.80}")
    return distribution


def _text(label: Any) -> str:
    """A label with its invisible characters spelled out."""
    text = str(label)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text) if text != " " else repr(text)


def _names(dirichlet: Dirichlet) -> list[str]:
    return [_text(label) for label in dirichlet.labels or range(len(dirichlet.alpha))]


def _alpha_text(dirichlet: Dirichlet) -> str:
    alpha = dirichlet.alpha
    if (alpha == alpha[0]).all():
        return f"α = {alpha[0]:g}"
    return f"α = ({', '.join(f'{a:g}' for a in alpha)})" if len(alpha) <= 4 else f"Σα = {alpha.sum():g}"
