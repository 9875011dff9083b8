"""What a study must hold, and the small pictures and rig that the tests of its records use."""

import hashlib
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np
import pyrage

from palmlab.storage.roi_cache import pack
from tests.records.mishaps import (
    read_folder,
)

RIG = """
[filter]
driver = "d30x0"
port = "simulated"
settling_s = 0.0{}
[camera]
driver = "sensicam"
simulated = true
readout_s = 0.005
[sweep]
bands_nm = [700]
[simulator]
sensor_shape = [48, 48]
"""
KEY = pyrage.x25519.Identity.generate()
REGISTRIES = ("registry.sqlite", "records/copy-of-registry")
CHECKSUMMED = (*REGISTRIES, "cubes/", "calibrations/", "rig.toml", "rigs/", "reports/")


@cache
def picture(number):
    """A texture of its own for each cube, as large as an ROI, so that it is its own ROI."""
    noise = np.random.default_rng(number).integers(40, 200, (16, 16), np.uint8)
    return cv2.resize(noise, (128, 128), interpolation=cv2.INTER_LINEAR)


@cache
def cached_trace(number):
    return pack(picture(number)[None].astype(np.float32)).tobytes()[9000:9096]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@cache
def decrypted(content):
    try:
        return pyrage.decrypt(content, [KEY])
    except (pyrage.DecryptError, OSError):
        return None


def contents(folder):
    """Every file's bytes by its name, decrypted where that is needed and possible."""
    found = {}
    for name, content in read_folder(folder).items():
        found[name] = decrypted(content) if ".age" in name else content
    return {name.removesuffix(".age"): content for name, content in found.items() if content is not None}


@dataclass
class Model:
    consents: dict = field(default_factory=dict)  # By ID.
    stopped: set = field(default_factory=set)
    verdicts: dict = field(default_factory=dict)  # By label.
    revisit_days: int = 28
    pictures: dict = field(default_factory=dict, compare=False)  # The number of each label's picture.
    withdrawn: set = field(default_factory=set, compare=False)
    erased: set = field(default_factory=set, compare=False)  # Pictures.

    def next_label(self, subject, hand, session):
        taken = [label[3] for label in self.verdicts if label[:3] == (subject, hand, session)]
        return subject, hand, session, max(taken, default=0) + 1

    def erase(self, label):
        del self.verdicts[label]
        self.erased.add(self.pictures.pop(label, None))
