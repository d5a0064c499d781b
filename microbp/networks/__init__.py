"""The textbook's networks through the engine: `backprop` by four methods, and `fit`."""

from microbp.networks.methods import backprop, solve
from microbp.networks.training import FitResult, fit

__all__ = ["FitResult", "backprop", "fit", "solve"]
