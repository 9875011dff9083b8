"""Compiles Numba kernels, and caches each under a digest of all its sources.

Numba's own cache watches one file, so a kernel would keep stale constants and callees from any other.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])
Whole = int | np.int64  # Numba compiles a subroutine anew for each bare constant, so callers wrap theirs.


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, to run without the GIL, or load it from the user's cache."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # The cache cannot be written, so each process compiles for itself.
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile `function` for kernels alone to call. It may not allocate, and counts no references."""
    options: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(fastmath={"contract"}, error_model="numpy", **options)(function))


@cache
def source_digest(module: str) -> str:
    """Return a digest of a loaded module's source, and of all that it imports from its package."""
    sources, names = {}, [module]
    for name in names:
        if name in sys.modules and name not in sources and name.split(".")[0] == module.split(".")[0]:
            sources[name] = Path(inspect.getfile(sys.modules[name])).read_bytes()
            for node in ast.walk(ast.parse(sources[name])):
                if isinstance(node, ast.ImportFrom):
                    base = resolve_name("." * node.level + (node.module or ""), sys.modules[name].__package__)
                    names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
                elif isinstance(node, ast.Import):
                    names += [alias.name for alias in node.names]
    return hashlib.sha256(repr((sources, numba.__version__)).encode()).hexdigest()[:24]


class _Locator(caching.UserWideCacheLocator):
    def __init__(self, function: Any, file: str) -> None:
        self._py_file, self._lineno = file, function.__code__.co_firstlineno
        root = Path(vars(numba.config)["CACHE_DIR"] or user_cache_path("palmlab") / "kernels")
        self._cache_path = str(root / source_digest(function.__module__))

    def get_source_stamp(self) -> None:
        """The folder's name says it all, so installs with the same sources share their kernels."""


class _Cache(caching.FunctionCache):
    _impl_class: Any = type("_Impl", (caching.CompileResultCacheImpl,), {"_locator_classes": [_Locator]})
