"""The smoothings that users ask for by name, and that model files hold."""

from typing import Any

from dirigram.smoothing.dirichlet import DirichletSmoothing
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.learned.rule import Learned
from dirigram.smoothing.rule import Smoothing

SMOOTHINGS: dict[str, type[Smoothing]] = {kind.name: kind for kind in (Learned, DirichletSmoothing, KneserNey)}
DEFAULT_SMOOTHING = Learned.name


def smoothing_from_tree(tree: dict[str, Any]) -> Smoothing:
    return SMOOTHINGS[tree["name"]].from_tree(tree)
