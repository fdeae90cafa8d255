"""The errors that users are meant to catch."""


class DataError(ValueError):
    """Input that can't be used. The message names the column or row, the cause and the way out."""


class FitError(DataError):
    """A method could not reach a trustworthy density on this data."""
