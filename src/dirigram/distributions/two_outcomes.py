"""The public two-outcome distributions. Each is defined beside the general one whose marginal it is."""

from dirigram.distributions.dirichlet import Beta
from dirigram.distributions.multinomial import Bernoulli, Binomial

__all__ = ["Bernoulli", "Beta", "Binomial"]
