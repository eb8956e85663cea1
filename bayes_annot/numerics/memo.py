"""A place for the last result of some work."""

from typing import Any


class Memo(list[Any]):
    """A list that is empty again when it is copied or sent to another process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()
