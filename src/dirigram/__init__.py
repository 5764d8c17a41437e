"""Bayesian models of categorical data in language.

The public names are listed in `__init__.pyi`. Each is imported at first use, to keep start-up short.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("plot")  # it needs an extra, so `from dirigram import *` leaves it out
