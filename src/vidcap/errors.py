"""The one error class for mistakes that a user can mend."""


class VidcapError(Exception):
    """Names the file or setting, the cause and the way out. Shown without a traceback."""
