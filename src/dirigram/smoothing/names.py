"""The smoothings that users ask for by name, and that model files hold."""

from typing import Any

from dirigram.smoothing.baselines import BASELINES
from dirigram.smoothing.dirichlet import DirichletSmoothing
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.learned.rule import Learned
from dirigram.smoothing.rule import Smoothing
from dirigram.smoothing.sampled.rule import PitmanYor

SMOOTHINGS: dict[str, type[Smoothing]] = {kind.name: kind for kind in (Learned, DirichletSmoothing, KneserNey)}
SMOOTHINGS |= {PitmanYor.name: PitmanYor} | BASELINES
DEFAULT_SMOOTHING = Learned.name


def smoothing_from_tree(tree: dict[str, Any]) -> Smoothing:
    kind = Learned if "entry_weights" in tree else SMOOTHINGS[tree["name"]]  # version 1 files call it "pitman-yor"
    return kind.from_tree(tree)
