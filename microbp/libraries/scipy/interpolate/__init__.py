"""The rules for `scipy.interpolate`."""

from microbp.libraries.scipy.interpolate import evaluating, fitting

RULES = evaluating.RULES | fitting.RULES
