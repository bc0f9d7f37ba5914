"""The error whose message is meant for the user."""


class StreamlearnError(Exception):
    """Something the user can mend. The command line prints the message as one line."""
