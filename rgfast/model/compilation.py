"""`torch.compile` with a fallback to eager execution."""

import warnings
from collections.abc import Callable
from typing import Any

import torch


class CompiledFunction:
    """Compiles `function` for dynamic shapes on its first call.

    If compilation fails, as it does where Triton finds no C compiler, this warns once and runs
    `function` eagerly from then on.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Callable[..., Any] | None = None
        self._has_failed = False

    def __call__(self, *arguments: Any) -> Any:
        if self._has_failed:
            return self._function(*arguments)
        try:
            if self._compiled is None:
                self._compiled = torch.compile(self._function, dynamic=True)
            # The backward graph compiles now too: its failure could not be caught in backward().
            with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
                return self._compiled(*arguments)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # the compiler's stages share no narrower class
            result = self._function(*arguments)  # raises if `function` itself is at fault
            self._has_failed = True
            reason = str(getattr(error, "inner_exception", error)).strip().partition("\n")[0]
            warnings.warn(f"rgfast runs eagerly: torch.compile failed ({reason})", stacklevel=1)
            return result
