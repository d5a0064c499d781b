"""What every checker's report can do."""

from abc import ABC, abstractmethod

from microbp._console import printable


class Outcome(ABC):
    """A report that prints itself, and is true only where the check passed."""

    @property
    @abstractmethod
    def ok(self) -> bool:
        """Whether the check passed."""

    @abstractmethod
    def _text(self) -> str:
        """The report, for people."""

    def assert_ok(self) -> None:
        """Raise AssertionError, with the whole report, unless the check passed."""
        if not self.ok:
            raise AssertionError(str(self))

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return printable(self._text())
