"""Bayesian models of categorical data in language. Each name is imported at first use, to keep start-up short."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "Bernoulli": "distributions.two_outcomes",
    "Beta": "distributions.two_outcomes",
    "Binomial": "distributions.two_outcomes",
    "Categorical": "distributions.categorical",
    "ChineseRestaurant": "processes.restaurant",
    "Dirichlet": "distributions.dirichlet",
    "DirichletMultinomial": "distributions.dirichlet_multinomial",
    "DirichletProcess": "processes.dirichlet_process",
    "InputError": "errors",
    "LanguageModel": "lm.model",
    "MarkovChain": "processes.markov_chain",
    "Multinomial": "distributions.multinomial",
    "Parser": "parsing.parser",
    "Tagger": "tagging.tagger",
    "Tree": "formats.trees",
    "load": "loading",
    "mix": "lm.mixing",
    "read_trees": "formats.trees",
    "train": "lm.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("dirigram.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'dirigram' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"dirigram.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "plot", "__version__"]


if TYPE_CHECKING:  # for editors and type checkers
    from dirigram.distributions.categorical import Categorical as Categorical
    from dirigram.distributions.dirichlet import Dirichlet as Dirichlet
    from dirigram.distributions.dirichlet_multinomial import DirichletMultinomial as DirichletMultinomial
    from dirigram.distributions.multinomial import Multinomial as Multinomial
    from dirigram.distributions.two_outcomes import Bernoulli as Bernoulli
    from dirigram.distributions.two_outcomes import Beta as Beta
    from dirigram.distributions.two_outcomes import Binomial as Binomial
    from dirigram.errors import InputError as InputError
    from dirigram.formats.trees import Tree as Tree
    from dirigram.formats.trees import read_trees as read_trees
    from dirigram.lm.mixing import mix as mix
    from dirigram.lm.model import LanguageModel as LanguageModel
    from dirigram.lm.train import train as train
    from dirigram.loading import load as load
    from dirigram.parsing.parser import Parser as Parser
    from dirigram.processes.dirichlet_process import DirichletProcess as DirichletProcess
    from dirigram.processes.markov_chain import MarkovChain as MarkovChain
    from dirigram.processes.restaurant import ChineseRestaurant as ChineseRestaurant
    from dirigram.tagging.tagger import Tagger as Tagger
