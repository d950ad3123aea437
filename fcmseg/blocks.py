"""One value for each block of an image. In memory there is one block, and a huge image has many.

The pipeline is written once, as `map` and `reduce` on these. With one block each `map` runs at
once, and its value is kept. With many it runs when an outcome is asked for, and nothing is kept.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")
Other = TypeVar("Other")


class Blocks(ABC, Generic[Value]):
    @abstractmethod
    def map(self, job: Callable[[Value], Other]) -> "Blocks[Other]": ...

    @abstractmethod
    def reduce(self, join: Callable[[Sequence[Value]], Value]) -> Value:
        """Join the values in order, a few at a time. A lone value is returned as it is."""

    @abstractmethod
    def __iter__(self) -> Iterator[Value]: ...

    @abstractmethod
    def joined(self, dtype: Any, *trailing: int) -> Any:
        """Put arrays with a number, or `trailing` numbers, for each pixel together as one."""


@dataclass(frozen=True, eq=False)
class OneBlock(Blocks[Value]):
    value: Value

    def map(self, job: Callable[[Value], Other]) -> "OneBlock[Other]":
        return OneBlock(job(self.value))

    def reduce(self, join: Callable[[Sequence[Value]], Value]) -> Value:
        return self.value

    def __iter__(self) -> Iterator[Value]:
        yield self.value

    def joined(self, dtype: Any, *trailing: int) -> Any:
        return self.value
