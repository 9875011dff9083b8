"""Short tones, for people who are not looking at a screen."""

import logging
import time
from typing import Literal

import numpy as np

from palmlab.core.arrays import Array

Sound = Literal["start", "lift", "pass", "retake", "alarm"]
# Each differs from the others in pitch and in rhythm: (Hz, seconds), with 0 Hz for a gap.
_NOTES: dict[Sound, list[tuple[float, float]]] = {
    "start": [(523, 0.15)],
    "lift": [(1047, 0.07), (0, 0.05), (1047, 0.07)],
    "pass": [(659, 0.1), (784, 0.1), (988, 0.18)],
    "retake": [(330, 0.22), (247, 0.35)],
    "alarm": [(1400, 0.15), (1000, 0.15)] * 2,
}
RATE_HZ = 22_050
_FADE_S = 0.008  # An abrupt edge would click.
_BUFFER_MS = 40


def samples(sound: Sound) -> Array:
    """Return a sound as 16-bit samples."""
    notes = []
    for pitch_hz, length_s in _NOTES[sound]:
        time_s = np.arange(round(length_s * RATE_HZ)) / RATE_HZ
        fade = np.minimum(np.minimum(time_s, length_s - time_s) / _FADE_S, 1)
        notes.append(0.5 * fade * np.sin(2 * np.pi * pitch_hz * time_s))
    return (np.concatenate(notes) * 32767).astype(np.int16)


def play(sound: Sound) -> None:
    """Play a sound to its end. A failure is only logged, since it is no reason to stop a visit."""
    import miniaudio

    wave = samples(sound)
    try:
        with miniaudio.PlaybackDevice(nchannels=1, sample_rate=RATE_HZ, buffersize_msec=_BUFFER_MS) as device:
            device.start(miniaudio.stream_raw_pcm_memory(wave.tobytes(), 1, wave.itemsize))
            time.sleep(len(wave) / RATE_HZ + 3e-3 * _BUFFER_MS)
    except miniaudio.MiniaudioError as error:
        logging.getLogger(__name__).warning("No sound: %s", error)
