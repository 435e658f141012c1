"""Arithmetic that records itself, so that ``Lens`` can write its own shader nodes and OSL."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Emit = Callable[[str, Any, Any], Any]
"""Given one of ``+ - * /`` and two operands (numbers or handles), returns the result's handle."""


@dataclass(frozen=True)
class Term:
    """A value known only inside a shader. Adding 0 or multiplying by 0 or 1 emits nothing."""

    handle: Any
    emit: Emit

    def __add__(self, other: Any) -> Any:
        return self if other == 0 else self._apply("+", self, other)

    def __sub__(self, other: Any) -> Any:
        return self if other == 0 else self._apply("-", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._apply("-", other, self)

    def __mul__(self, other: Any) -> Any:
        if other == 0:
            return 0.0
        return self if other == 1 else self._apply("*", self, other)

    def __truediv__(self, other: Any) -> Any:
        return self if other == 1 else self._apply("/", self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._apply("/", other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def _apply(self, symbol: str, *operands: Any) -> "Term":
        left, right = (x.handle if isinstance(x, Term) else float(x) for x in operands)
        return Term(self.emit(symbol, left, right), self.emit)
