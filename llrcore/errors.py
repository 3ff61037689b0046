"""The errors that users see, each with the exit code that tells a scheduler whether to retry."""


class LlrError(Exception):
    """A failure with a message written for the user."""

    exit_code = 1


class InputError(LlrError):
    """Bad input or settings. A retry cannot mend it."""

    exit_code = 2


class UnusableImageError(InputError):
    """One image cannot be used. The pipeline records the reason and continues."""


class DamagedFileError(InputError):
    """A stored file is missing, or is not what was written. Only the step that wrote it can mend it."""

    def __init__(self, url: str, problem: str = "its checksum differs") -> None:
        super().__init__(url, problem)
        self.url, self.finding = url, f"{url} is damaged: {problem}."

    def __str__(self) -> str:
        return f"{self.finding} Run the study that made it again to rebuild it, or restore it from a copy."


class AccessError(LlrError):
    """Storage refuses the credentials. It is no `InputError`, which code may take for one file's fault."""

    exit_code = 2


class TemporaryError(LlrError):
    """Storage or a worker failed. The same command may succeed later."""

    exit_code = 75


class StoppedError(TemporaryError):
    """A signal asked the process to end."""
