"""Each picture shows the numbers that it should."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dirigram as dg
from dirigram.errors import InputError

pytest.importorskip("matplotlib").use("agg")
plot = pytest.importorskip("dirigram.plot")


@pytest.fixture
def ax():
    figure, ax = plot.pyplot.subplots()
    yield ax
    plot.pyplot.close(figure)


def test_a_narrow_beta_is_drawn_to_its_peak_on_new_axes():
    ax = plot.beta_densities([(0.01, 0.01), dg.Beta(1e6, 2e6)])
    assert ax.lines[1].get_ydata().max() == pytest.approx(dg.Beta(1e6, 2e6).pdf(1 / 3), rel=1e-3)
    assert ax.get_yscale() == "linear"
    assert ax.get_ylim()[1] < 10
    assert ax.lines[1].get_label().endswith("peak 1,466")
    plot.pyplot.close(ax.figure)


def test_the_triangle_is_darkest_at_the_mode(ax):
    dirichlet = dg.Dirichlet([3, 7, 5])
    darkest = plot.simplex(dirichlet, ax).collections[0].get_paths()[-1]
    assert darkest.contains_point(dirichlet.mode() @ plot.CORNERS)


def test_the_corners_say_what_is_certain_there(ax):
    plot.simplex(dg.Dirichlet([1, 2, 3]), ax)
    assert [text.get_text() for text in ax.texts] == ["(1, 0, 0)", "(0, 1, 0)", "(0, 0, 1)"]


def test_draws_fill_their_frames(ax):
    plot.draws([dg.Dirichlet.symmetric(alpha, 10) for alpha in (0.01, 10)], 3, ax, random_state=0)
    frames, charts = ax.containers[::2], ax.containers[1::2]
    assert len(charts) == 6
    assert_allclose([sum(chart.datavalues) for chart in charts], [frame.datavalues[0] for frame in frames])


def test_prior_and_posterior_line_up_by_label(ax):
    plot.prior_and_posterior(dg.Dirichlet({"a": 1, "b": 1}), dg.Dirichlet({"b": 3, "a": 1}), ax)
    assert_allclose([line.get_ydata() for line in ax.lines], [[0.5, 0.5], [0.25, 0.75]])


def test_labels_stay_text(ax):
    restaurant = dg.ChineseRestaurant(1e-9, {r"$\broken{$": 0.5, "\x1b": 0.5}, random_state=0)
    for label in [r"$\broken{$", "\x1b", "\x1b"]:
        restaurant.seat(label)
    plot.tables(restaurant, ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == ["\\x1b\n×2", "$\\broken{$\n×1"]


def test_table_growth(ax):
    restaurant = dg.ChineseRestaurant(10)
    expected, run = plot.table_growth(restaurant, 100, ax, runs=1, random_state=0).lines
    assert expected.get_ydata()[-1] == pytest.approx(24.4417543518)
    assert set(np.diff(run.get_ydata(), prepend=0)) == {0, 1}
    assert restaurant.customers == 0


def test_what_cannot_be_drawn(ax):
    with pytest.raises(InputError, match="three outcomes"):
        plot.simplex(dg.Dirichlet([1, 1]), ax)
    with pytest.raises(InputError, match="one Dirichlet at a time"):
        plot.draws(dg.Dirichlet([[1, 1], [2, 2]]), ax=ax)
