"""Errors and warnings with self-contained messages: commands print them without a traceback."""

import os
import warnings


class StandoffError(Exception):
    """Invalid input or a rejected request. The message names the file, the line and the cause."""


class CaseFailed(StandoffError):
    """A simulation produced no valid loads."""


class StandoffWarning(UserWarning):
    """A result was produced, but the message limits how far it can be relied on."""


def emit_warning(message: str) -> None:
    """Issue a StandoffWarning that is attributed to the first caller outside this package."""
    warnings.warn(
        message, StandoffWarning, stacklevel=2, skip_file_prefixes=(os.path.dirname(__file__) + os.sep,)
    )
