"""The errors whose messages are meant for the user."""


class StreamlearnError(Exception):
    """Something the user can mend. The command line prints the message as one line."""


class InvalidArgumentError(StreamlearnError, ValueError):
    """A parameter, instance or label outside its stated range."""


class TryAgain(StreamlearnError):
    """A decoder raises it for a passing fault, such as a schema registry that is down."""


def require(condition: object, message: str) -> None:
    """Raise `InvalidArgumentError` with this message unless the condition holds."""
    if not condition:
        raise InvalidArgumentError(message)
