"""A property that is worked out once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """As that of functools, without the lock that Python 3.11 shares between all instances.

    That lock makes threads wait for each other, and hangs a child that is forked while it is held.
    """

    def __init__(self, func: Callable[[Any], Value]) -> None:
        self.func, self.__doc__ = func, func.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.func.__name__] = self.func(instance)
        return value
