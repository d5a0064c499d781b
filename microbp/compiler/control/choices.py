"""A value that is one of several constants, such as None or a word, as the program decides."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

from microbp.compiler.control.failures import Site
from microbp.compiler.control.stage import active_stage
from microbp.compiler.trace.traced import Traced
from microbp.engine.op import Number, Op
from microbp.engine.value import Arithmetic
from microbp.follow.journal.places import ABSENT
from microbp.ops import ranks

NOTHING: Any = object()  # in place of a value that nobody will ask for


def is_option(x: object) -> bool:
    return x is None or x is ABSENT or type(x) in (str, bytes) or isinstance(x, Enum)


class OneOf(Arithmetic):
    """The option whose tag the program computes, or `other` where that tag is 0."""

    __slots__ = ("options", "other", "site", "tag")
    _rank = ranks.SYMBOL

    def __init__(self, options: tuple[Any, ...], tag: Traced, other: Any, site: Site | None):
        self.options, self.tag, self.other, self.site = options, tag, other, site

    def is_(self, option: object) -> Any:
        """The mask for being this constant."""
        if not is_option(option):
            return False
        known = map(tag_of := active_stage().tag_of, self.options)
        return self.tag == tag_of(option) if tag_of(option) in known else False

    def bound(self) -> Any:
        """The same, where it is read from a variable, which must have been assigned by then."""
        if not any(x is ABSENT for x in self.options):
            return self
        reason = "it reads a variable that only some rounds or branches assign"
        is_absent = self.is_(ABSENT)
        if not active_stage().require(is_absent, False, reason, self.site) and is_absent:
            raise UnboundLocalError(reason)
        options = tuple(x for x in self.options if x is not ABSENT)
        if len(options) + (self.other is not NOTHING) == 1:
            return options[0] if options else self.other
        return OneOf(options, self.tag, self.other, self.site)

    def plain(self) -> Any:
        """For a use that None or a word would hardly allow: the other value, or else a guard."""
        reason = "it uses a value that is None or a word in some rounds or branches"
        stage = active_stage()
        if self.other is not NOTHING and stage.require(self.tag == 0, True, reason, self.site):
            return self.other
        return self.decided()

    def decided(self) -> Any:
        """The plain value, under a guard."""
        tag, tag_of = self.tag.decided(), active_stage().tag_of
        return next((x for x in self.options if tag_of(x) == tag), self.other)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        return op(*(x.plain() if type(x) is OneOf else x for x in args), **params)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.plain(), name)

    def __eq__(self, other: object) -> Any:
        return self.is_(other) if is_option(other) else self.plain() == other

    def __ne__(self, other: object) -> Any:
        is_equal = self == other
        return not is_equal if type(is_equal) is bool else ~is_equal

    def __hash__(self) -> int:
        return hash(self.decided())

    def __bool__(self) -> bool:
        return bool(self.decided())

    def __format__(self, spec: str) -> str:
        return format(self.tag)

    def __repr__(self) -> str:
        return repr(self.tag)
