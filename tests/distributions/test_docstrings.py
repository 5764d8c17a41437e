"""The examples in the docstrings of the distributions, the processes, the tagger and the parser give what they show."""

import doctest

import pytest

import dirigram as dg

NAMES = "Beta Binomial Categorical ChineseRestaurant Dirichlet DirichletMultinomial DirichletProcess MarkovChain"


@pytest.mark.parametrize("name", [*NAMES.split(), "Multinomial", "Parser", "Tagger", "Tree"])
def test_examples(name):
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(getattr(dg, name)):
        runner.run(test)
    assert runner.failures == 0 < runner.tries
