"""The rules for `scipy.special`."""

from microbp.libraries.scipy.special import distributions, functions  # noqa: F401
from microbp.libraries.scipy.special.op import BY_NAME, ufunc_named

RULES = functions.RULES | {
    ufunc: rule for name, rule in BY_NAME.items() if (ufunc := ufunc_named(name))
}
