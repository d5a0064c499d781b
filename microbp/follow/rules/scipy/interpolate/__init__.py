"""The rules for `scipy.interpolate`."""

from microbp.follow.rules.scipy.interpolate import evaluating, fitting

RULES = evaluating.RULES | fitting.RULES
