"""To an operator, a session is a visit."""

from palmlab.core.labels import Label


def name_of(label: Label) -> str:
    hand = f" {label.hand}" if label.hand else ""
    return f"{label.subject}{hand}, visit {label.session}, sample {label.sample}"
