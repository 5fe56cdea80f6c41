"""The package's exceptions. An engine raises the first two to say something other than an error."""


class Declined(Exception):
    """The engine understood the graph, and does not support it. Any other exception is an error."""


class Unavailable(Exception):
    """The engine's runtime or device is not on this machine."""


class Failed(Exception):
    """An error whose words say it all, so that it needs no traceback."""


class Unreadable(Exception):
    """The text is no graph."""


class Unrecordable(Exception):
    """Says why no form can hold what PyTorch ran."""
