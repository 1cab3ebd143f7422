import math


class RpcError(Exception):
    """The host refused a request. A script that fails is a result, not one of these."""

    INVALID_REQUEST = -32600
    INVALID_PARAMS = -32602
    NOT_FOUND = -32001
    BUSY = -32002
    FORBIDDEN = -32003
    IN_USE = -32004
    JOURNAL = -32005
    UNAVAILABLE = -32006

    def __init__(self, code: int, message: str, parked: bool = False) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.parked = parked
        """The host is shutting down, and has left this for the next one. The same request takes it up there."""

    def __str__(self) -> str:
        return self.message


class ConnectionClosed(ConnectionError):
    """The host couldn't be reached, or is gone. A request that was under way may have taken effect."""


class RetryAfter(Exception):
    """Raised by a tool or a model function that has done nothing. The host waits, and makes the same call again."""

    def __init__(self, seconds: float, message: str = "It is rate limited.") -> None:
        if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
            raise ValueError("RetryAfter needs a number of seconds, from 0 up.")
        super().__init__(seconds, message)
        self.seconds = seconds
        self.message = message

    def __str__(self) -> str:
        return self.message


class Refused(ConnectionClosed):
    """The server turned this client away, so trying again won't help."""
