"""What diff1d raises and warns with. The messages are those of the command."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._result import Result


class Error(Exception):
    """Any error of diff1d."""


class InputError(Error, ValueError):
    """The input was refused, and nothing ran. The command would exit with 2."""


class SolveError(Error, RuntimeError):
    """The run failed, some members did, or a fit did not converge. The command would exit with 1.

    `result` has what was computed, with NaN for the rest. It is None if nothing was.
    """

    result: "Result | None" = None


class Diff1dWarning(UserWarning):
    """Something that the command would print as a warning."""
