"""Why a whole file is refused."""


class UnreadableFileError(Exception):
    """The whole file is refused. The message gives the cause and what to do."""


class ReaderFaultError(UnreadableFileError):
    """A reader failed in a way that nobody foresaw. Its `__cause__` says how."""
