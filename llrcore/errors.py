"""The errors that users see, each with the exit code that tells a scheduler whether to retry."""


class LlrError(Exception):
    """A failure with a message written for the user."""

    exit_code = 1


class InputError(LlrError):
    """Bad input or settings. A retry cannot mend it."""

    exit_code = 2


class UnusableImageError(InputError):
    """One image cannot be used. The pipeline records the reason and continues."""


class TemporaryError(LlrError):
    """Storage or a worker failed. The same command may succeed later."""

    exit_code = 75
