"""Finds matchers by name among the installed packages' entry points, palmlab's own included."""

from importlib.metadata import entry_points

from palmlab.core.errors import InputError
from palmlab.recognition.matcher import Matcher
from palmlab.recognition.matchers.checked import CheckedMatcher, blaming

GROUP = "palmlab.matchers"


def matcher_names() -> list[str]:
    """Return the names of the installed matchers, in order. None of them is loaded."""
    return sorted(entry_points(group=GROUP).names)


def make_matcher(matcher: str | Matcher, cu: float | None = None) -> CheckedMatcher:
    """Return an installed matcher by name, or the one given, with checks on all that it returns.

    `cu` replaces the matcher's own, if it has one. Raise `InputError` for an unknown name or an impossible
    Cu, and `MatcherError` if it does not load or is no matcher. Only this matcher is loaded.
    """
    if not isinstance(matcher, str):
        return CheckedMatcher(matcher, cu, getattr(matcher, "__name__", type(matcher).__name__))
    entries = entry_points(group=GROUP, name=matcher)
    if not entries:
        raise InputError(
            f"There is no matcher called {matcher!r}.", f"Choose one of: {', '.join(matcher_names())}."
        )
    if len(sources := sorted({entry.value for entry in entries})) > 1:
        raise InputError(
            f"Several matchers are called {matcher!r}: {', '.join(sources)}.", "Rename or uninstall one."
        )
    with blaming(matcher, f"could not be loaded from {sources[0]}", "Repair or reinstall its package."):
        loaded = entries[matcher].load()()
    return CheckedMatcher(loaded, cu, matcher)


def describe_matcher(name: str) -> tuple[str, bool]:
    """Load a matcher, and return its title and whether it has a Cu. Raise as `make_matcher` does."""
    matcher = make_matcher(name)
    return matcher.title, matcher.cu is not None
