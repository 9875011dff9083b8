"""The locator on real and drawn hands: python -m benchmarks.roi_accuracy FOLDER [PALMS [DRAWN]]

FOLDER holds polyu/manifest.csv (whole hands). Every image is used as recorded, and those of PALMS palms are
altered. DRAWN hands are drawn for each scene.
"""

import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from benchmarks.accuracy import show_accuracy
from palmlab.core.cube import ArrayCube
from palmlab.core.errors import RoiError
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.protocol import Samples
from palmlab.recognition.roi.extract import extract
from palmlab.recognition.roi.locate import locate
from tests.recognition.drawn_hands import SCENES, draw_hand

MISPLACED_SPANS = 0.1


def turned_and_scaled(image, random):
    rows, columns = image.shape
    middle = (columns / 2, rows / 2)
    matrix = cv2.getRotationMatrix2D(middle, random.uniform(0, 360), random.uniform(0.8, 1.3))
    matrix[:, 2] += np.subtract(320, middle)
    return cv2.warpAffine(image, matrix, (640, 640), flags=cv2.INTER_CUBIC, borderValue=int(image.min()))


def lit_from_one_side(image, random):
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in image.shape), indexing="ij", sparse=True)
    angle = random.uniform(0, 2 * np.pi)
    return image * 2 ** (x * np.cos(angle) + y * np.sin(angle))


def under_a_hot_spot(image, random):
    """Ten times as bright in one place as far from it, and clipped at 255."""
    y, x = np.indices(image.shape, sparse=True)
    spot_x, spot_y = random.uniform(60, 260, 2)
    return np.minimum(image * (0.2 + 1.8 * np.exp(-((x - spot_x) ** 2 + (y - spot_y) ** 2) / 2 / 90**2)), 255)


def over_exposed(image, random):
    """The brightest 5 % to 40 % of the image is clipped."""
    return np.minimum(image, np.percentile(image, random.uniform(60, 95)))


def severed(image, random):
    image = image.copy()
    image[:, : random.integers(15, 35)] = random.integers(10, 60)
    return image


CHANGES = {
    "as recorded": lambda image, _: image,
    "turned by 90°": lambda image, _: np.rot90(image),
    "mirrored": lambda image, _: image[::-1],
    "enlarged threefold": lambda image, _: cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC),
    "each at its own angle and scale": turned_and_scaled,
    "each lit 4 to 1 from its own side": lit_from_one_side,
    "each under its own hot spot": under_a_hot_spot,
    "each over-exposed": over_exposed,
    "fingers severed by a pad": severed,
    "negative": lambda image, _: 255 - image,
}


def show_real(folder, palms):
    table = np.genfromtxt(folder / "manifest.csv", None, delimiter=",", names=True, encoding="utf-8")
    images = [cv2.imread(str(folder / path), cv2.IMREAD_GRAYSCALE) for path in table["path"]]
    palm = np.unique(table["subject"], return_inverse=True)[1]
    for name, change in CHANGES.items():
        random, found = np.random.default_rng(0), {}
        tried = np.flatnonzero((palm < palms) | (name == "as recorded"))
        for index in tried:
            with suppress(RoiError):
                found[index] = extract(ArrayCube(change(images[index], random)[None], [np.nan]))
        rois = np.array([one.rois[0] for one in found.values()])
        doubted = sum(one.placement.doubtful for one in found.values())
        samples = Samples(palm, palm, table["session"], table["sample"]).select(list(found))
        print(f"polyu, {name}: {len(tried) - len(found)} of {len(tried):,} without an ROI, {doubted} doubted")
        for matcher in ("code", "2dpca") if name == "as recorded" else ("code",):
            show_accuracy(Views.cropped(rois[:, None]), samples, matcher)


def show_drawn(count):
    for scene in SCENES:
        errors, wrong_hands, unflagged = [], 0, 0
        for person in range(1000, 1000 + count):
            drawn = draw_hand(person, scene=scene)
            with suppress(RoiError):
                placement = locate(drawn.image)
                errors.append(drawn.error_spans(placement))
                unflagged += errors[-1] > MISPLACED_SPANS and not placement.doubt
                wrong_hands += placement.hand not in (None, drawn.hand)
        print(
            f"Drawn hands, {scene}: {count - len(errors)} of {count} without an ROI, "
            f"{(np.array(errors) > MISPLACED_SPANS).sum()} misplaced ({unflagged} with no doubt), "
            f"{wrong_hands} taken for the other hand"
        )


if __name__ == "__main__":
    palms, drawn = map(int, [*sys.argv[2:], *(250, 200)[len(sys.argv) - 2 :]])
    show_real(Path(sys.argv[1], "polyu"), palms)
    show_drawn(drawn)
