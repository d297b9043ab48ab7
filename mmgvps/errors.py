"""The error for a user's mistake."""


class InputError(ValueError):
    """A file, folder or setting that cannot be used. Commands print it without a traceback."""


class GeometryError(InputError):
    """Frames would give false metres. Whoever knows their files puts those before the message."""
