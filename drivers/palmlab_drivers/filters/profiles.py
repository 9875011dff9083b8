"""What a filter's manual says, as data for the text-protocol driver."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from palmlab.core.bands import SAME_BAND_NM
from palmlab.core.errors import SettingError
from palmlab_drivers.settings import described
from palmlab_drivers.transports.dialogue import Query, Syntax, require_sendable
from palmlab_drivers.transports.replies import MAX_WILDCARDS, fields, match

REQUIRED = (
    "command_end",
    "reply_end",
    "tune",
    "wavelength_query",
    "wavelength_replies",
    "identity_query",
    "identity_reply",
)
_OPTIONAL_QUERIES = ("status", "range", "temperature")
_LIMITS = {
    "decimals": (0, 9),
    "units_per_nm": (1e-3, 1e3),
    "tolerance_nm": (0.001, SAME_BAND_NM),
    "setup_timeout_s": (0.01, 600),
}
_NUMBERS = {
    "identity_reply": set[str](),
    "status_reply": {"code"},
    "range_reply": {"min", "max"},
    "temperature_reply": {"c"},
}


@dataclass(frozen=True)
class Profile:
    """Replies are templates; see `transports.replies.match`. docs/rig.md describes each field."""

    command_end: str = described("", r"What ends each command. CR is \r, and LF is \n.")
    reply_end: str = described("", "What ends each reply. If the filter prints a prompt, that.")
    echoes: bool = described(False, "It repeats every character that it is sent.")
    answers_every_command: bool = described(False, "Wait for a reply or prompt before the next command.")
    tune: str = described("", "The command that sets the wavelength, with {nm} where the number goes.")
    decimals: int = described(2, "How many decimal places that number has.")
    units_per_nm: float = described(1.0, "1 if it counts in nanometres, 10 in ångströms or tenths.")
    tolerance_nm: float = described(0.05, "How far the read-back may be from the setting.")
    wavelength_query: str = described("", "The command that asks for the wavelength.")
    wavelength_replies: tuple[str, ...] = described(
        (), "Its reply as the manual prints it, with {nm} for the number."
    )
    identity_query: str = described("", "Any other harmless query, such as for its name or version.")
    identity_reply: str = described("", "Its reply, with {any} for any text that varies.")
    errors: tuple[str, ...] = described((), "Text that marks a refusal, one a line.")
    setup: tuple[str, ...] = described((), "Commands to send on connecting, if it needs any, one a line.")
    setup_timeout_s: float = described(2.0, "How long the setup commands may take.")
    status_query: str = described("", "If it can be busy or hold an error, the query for that.")
    status_reply: str = described("", "Its reply, with {code} for the number.")
    status_ready: int = described(0, "The code for ready.")
    status_busy: tuple[int, ...] = described((), "The codes to wait through.")
    status_meanings: Mapping[str, str] = field(
        default_factory=dict, metadata={"description": "Words for the other codes, as 4 = too cold."}
    )
    clear_error: str = described("", "The command that clears a held error.")
    range_query: str = described("", "The query for its lowest and highest wavelength.")
    range_reply: str = described("", "Its reply, with {min} and {max}.")
    temperature_query: str = described("", "The query for its temperature.")
    temperature_reply: str = described("", "Its reply, with {c} for degrees Celsius.")

    @property
    def syntax(self) -> Syntax:
        """The line endings, echo and refusals, for a `Dialogue`."""
        return Syntax(self.command_end, self.reply_end, self.errors, self.answers_every_command, self.echoes)

    @property
    def readback(self) -> Query:
        """The query for the wavelength."""
        return Query(self.wavelength_query, self.wavelength_replies)

    @property
    def barrier(self) -> Query:
        """Asked between a tune and its read-back, to get past any echo or answer of the tune itself."""
        if self.status_query:
            return Query(self.status_query, (self.status_reply,))
        return Query(self.identity_query, (self.identity_reply,))

    def tune_command(self, wavelength_nm: float) -> str:
        """Return the command for a wavelength, in the filter's own units."""
        return self.tune.replace("{nm}", f"{wavelength_nm * self.units_per_nm:.{self.decimals}f}")

    def check(self) -> None:
        """Raise `SettingError` if the profile is unfinished, or its replies could be confused."""
        self._check_blanks()
        require_sendable(vars(self))
        for key, (low, high) in _LIMITS.items():
            if not low <= getattr(self, key) <= high:
                raise SettingError(f"The profile's {key} must be from {low:g} to {high:g}.", "Correct it.")
        self._check_fields()
        self._check_overlap()

    def _check_blanks(self) -> None:
        needed = list(REQUIRED)
        for name in _OPTIONAL_QUERIES:
            pair = [f"{name}_query", f"{name}_reply"]
            if any(getattr(self, key) for key in pair):
                needed += pair
        blank = [key for key in needed if not "".join(getattr(self, key)).strip(" ")]
        lists = ("setup", "errors", "wavelength_replies")
        blank += [key for key in lists if not all(map(str.strip, getattr(self, key))) and key not in blank]
        if blank:
            raise SettingError(f"These are blank: {', '.join(blank)}.", "Fill them in from the manual.")

    def _check_fields(self) -> None:
        if fields(self.tune) != ["nm"]:
            raise SettingError("tune must contain {nm} once.", "Put it where the wavelength goes.")
        if not any("nm" in fields(template) for template in self.wavelength_replies):
            raise SettingError("One of wavelength_replies must contain {nm}.", "Put it for the wavelength.")
        templates = [(key, getattr(self, key), numbers) for key, numbers in _NUMBERS.items()]
        templates += [("wavelength_replies", t, {"nm"} & set(fields(t))) for t in self.wavelength_replies]
        for key, template, numbers in templates:
            named = [name for name in fields(template) if name not in ("any", "word")]
            if template and sorted(named) != sorted(numbers):
                wanted = " and ".join(f"{{{name}}} once" for name in sorted(numbers)) or "no number"
                raise SettingError(f"{key} must name {wanted}.", "Write {any} or {word} for the rest.")
            if len(fields(template)) - len(named) > MAX_WILDCARDS:
                raise SettingError(f"{key} may have {MAX_WILDCARDS} wildcards at most.", "Join some.")

    def _check_overlap(self) -> None:
        if self.barrier.command == self.wavelength_query:
            raise SettingError("wavelength_query must differ from the other queries.", "Choose another.")
        barrier = self.barrier.replies[0]
        others = [*self.wavelength_replies, self.temperature_reply]
        if not self.echoes:  # It may echo all the same.
            others += [self.tune, self.clear_error]
        if any(match(barrier, _sample(o)) for o in others if o) or self.readback.parse(_sample(barrier)):
            key = "status_reply" if self.status_query else "identity_reply"
            raise SettingError(
                f"{key} cannot be told from another reply, or from the echo of a command.",
                "Give more of its fixed text, or choose another query.",
            )


def _sample(template: str) -> str:
    for name in fields(template):
        template = template.replace(f"{{{name}}}", "" if name == "any" else "550")
    return " ".join(template.split())


VARISPEC = Profile(
    command_end="\r",
    reply_end="\r",
    echoes=True,
    setup=("B 0", "G 0", "R 1"),  # Normal replies; no tuning by the TTL input; no old error.
    tune="W {nm}",
    wavelength_query="W ?",
    wavelength_replies=("W {nm}", "W *"),
    identity_query="V ?",
    identity_reply="v {word} {word} {word} {word}",
    # Commands run in order, so this reply also shows that the tune has left the queue.
    status_query="R ?",
    status_reply="R {code}",
    status_meanings={
        "1": "syntax error",
        "2": "read-only setting",
        "4": "not initialised; switch it off and on, and wait a minute",
        "6": "wrong mode",
        "12": "wavelength out of range",
    },
    clear_error="R 1",
    range_query="V ?",
    range_reply="v {word} {min} {max} {word}",
    temperature_query="Y ?",
    temperature_reply="Y {c}",
)

# Everything up to the prompt is one reply, so it does not matter whether commands are echoed.
KURIOS = Profile(
    command_end="\r",
    reply_end=">",
    answers_every_command=True,
    setup=("OM=1",),  # Manual mode: no sequence or analog input moves the filter.
    tune="WL={nm}",
    decimals=3,
    wavelength_query="WL?",
    wavelength_replies=("{any}WL={nm}",),
    identity_query="*IDN?",
    identity_reply="{any}KURIOS{any}",
    errors=("CMD_",),
    status_query="ST?",
    status_reply="{any}ST={code}",
    status_ready=2,
    status_meanings={"0": "initialising; wait", "1": "warming up; wait"},
    range_query="SP?",
    range_reply="{any}WLmax={max}{any}WLmin={min}",
    temperature_query="TP?",
    temperature_reply="{any}TP={c}",
)
