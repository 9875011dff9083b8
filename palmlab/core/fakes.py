"""The copies of a hand that a simulated rig can show."""

from typing import Literal, TypeAlias

Fake: TypeAlias = Literal[
    "print", "dark-print", "plastic", "silicone", "patch", "strips", "gelatine", "wet-paper"
]
