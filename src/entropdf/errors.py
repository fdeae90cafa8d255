"""The errors that users are meant to catch."""


class DataError(ValueError):
    """Input that can't be used. The message names the column or row, the cause and the way out.

    Examples:
        >>> entropdf.fit([1.0, 2.0])
        Traceback (most recent call last):
        entropdf.errors.DataError: The data has only 2 rows. A density needs at least 3 rows.
    """


class FitError(DataError):
    """A method could not reach a trustworthy density on this data.

    Examples:
        >>> issubclass(entropdf.FitError, entropdf.DataError)
        True
    """
