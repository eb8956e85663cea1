"""The exception and warning types."""


class DataError(ValueError):
    """Input that cannot be used as it is. The message names the place and the remedy."""


class AnnotationWarning(UserWarning):
    """A doubt about the data or the fit. The same text is kept on the `Ratings` or the `Fit`."""


class PartlyReplaced(OSError):
    """Some of the files that belong together are new, and the others are as before. The message says which."""
