"""The errors that a user can cause, each with the exit status that the command line gives it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gnnx.results.models import Result

Key = tuple[str | int, ...]


class GnnxError(Exception):
    """A failure with a message meant for the user. Anything else that is raised is a bug."""

    exit_code = 70


class SpecError(GnnxError):
    """The spec is invalid, or asks for a problem past a size limit.

    `key` is the path of the key at fault, such as `("explain", "target")`, so that an error
    found after loading can still be given its line and column.
    """

    exit_code = 1

    def __init__(self, message: str, key: Key = ()) -> None:
        super().__init__(message)
        self.key = key


class UsageError(GnnxError):
    """The command was called wrongly."""

    exit_code = 2


class InputError(GnnxError):
    """Data, weights, code or a solver are missing, unreadable or ill-fitting, or a file cannot be written."""

    exit_code = 3


class UnsavedError(InputError):
    """A run ended, but part of its folder could not be written. `result` is whole."""

    def __init__(self, message: str, result: "Result") -> None:
        super().__init__(message)
        self.result = result


class ProofError(RuntimeError):
    """Two computations that must agree do not, so no result can be trusted. Always a bug in gnnx."""
