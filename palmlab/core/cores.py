"""How many cores palmlab may use."""

from functools import cache


@cache
def core_count() -> int:
    """Count the cores that this process's affinity and its container's quota allow."""
    from loky import cpu_count  # Slow to load, and quick commands never ask.

    return int(cpu_count())
