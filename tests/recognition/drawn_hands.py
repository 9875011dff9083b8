"""Drawn hands with known finger gaps, as other devices might show them.

They share nothing with the simulator's hand, so the locator cannot be right about one anatomy only.
"""

from dataclasses import dataclass

import cv2
import numpy as np

SCENES = (
    "plain", "nearly touching", "cut by the frame", "pads", "pegs", "rings", "sleeve", "uneven light",
    "over-exposed", "grey ground", "bright ground", "clutter", "small", "noisy", "thumb tucked in",
    "spread wide", "hot spot", "middle fingers hidden",
)  # fmt: skip
_SPREADS_DEG = {"nearly touching": ([-0.5] * 3, [2] * 3), "spread wide": ([25, 10, 15], [45, 25, 35])}
_THUMB_DEG = {"thumb tucked in": (18, 38), "spread wide": (60, 95)}
_PX_PER_MM = 2.5
_ORIGIN_MM = np.array([100, 110])
_CANVAS = (800, 600)


@dataclass(frozen=True)
class Drawn:
    image: np.ndarray  # uint8
    gaps: np.ndarray  # The left and right gaps' ends as (x, y).
    hand: str

    def error_spans(self, placement):
        """How far the worse of the two gaps was put from the truth."""
        errors_px = np.hypot(*(self.gaps - [placement.left_gap, placement.right_gap]).T)
        return errors_px.max() / np.hypot(*(self.gaps[0] - self.gaps[1]))


def draw_hand(person, sample=0, scene="plain", size_px=480):
    """A person's hand (left if the number is odd) at a new angle, distance and spread for each sample."""
    random = np.random.default_rng([person, sample, SCENES.index(scene)])
    mask, skin, gaps_mm = _right_hand(person, random, scene)
    cover, cover_grey = _things_on_the_hand(gaps_mm, random, scene)
    shape = (size_px, round(size_px * random.uniform(1, 1.35)))
    view_mm = random.uniform(*{"cut by the frame": (125, 150), "small": (400, 520)}.get(scene, (235, 290)))
    turn = random.uniform(0, 360)
    centre = _px(random.uniform(-8, 8, 2) + np.array([5, 35 if scene == "cut by the frame" else 10]))
    matrix = cv2.getRotationMatrix2D(centre.tolist(), turn, size_px / view_mm / _PX_PER_MM)
    matrix[:, 2] += np.array(shape[::-1]) / 2 - centre

    def viewed(layer):
        smooth = cv2.GaussianBlur(layer.astype(np.float32), (0, 0), 0.45 * view_mm * _PX_PER_MM / size_px)
        return cv2.warpAffine(smooth, matrix, shape[::-1], borderMode=cv2.BORDER_REPLICATE)

    image = _ground(shape, viewed(mask), random, scene) * (1 - viewed(mask)) + viewed(skin * mask)
    image += viewed(cover) * (cover_grey - image)
    image = image * _light(shape, random, scene) + random.normal(
        0, 0.06 if scene == "noisy" else 0.008, shape
    )
    image = np.clip(image * 255, 0, 255).astype(np.uint8)
    gaps = _px(gaps_mm[[0, 2]]) @ matrix[:, :2].T + matrix[:, 2]
    if person % 2:
        return Drawn(image[:, ::-1].copy(), gaps[::-1] * [-1, 1] + [shape[1] - 1, 0], "left")
    return Drawn(image, gaps, "right")


def _px(points_mm):
    return (np.asarray(points_mm) + _ORIGIN_MM) * _PX_PER_MM


def _blotches(shape, cells, random):
    field = random.normal(size=(cells, cells)).astype(np.float32)
    return cv2.resize(field, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _stroke(canvas, points_mm, width_mm, value=1):
    points = np.round(_px(points_mm) * 16).astype(np.int32)
    cv2.polylines(canvas, [points], False, value, max(1, round(width_mm * _PX_PER_MM)), shift=4)


def _heading(degrees):
    return np.array([np.sin(np.radians(degrees)), -np.cos(np.radians(degrees))])


def _right_hand(person, random, scene):
    """The silhouette, its greys and its three gaps from the little finger's on, in mm from the middle gap."""
    own = np.random.default_rng(person)
    gaps = np.array([[-21, 9], [0, 0], [23, 2]]) + own.uniform(-1, 1, (3, 2)) * [1.5, 3]
    edges = np.array([gaps[0] + [-19, 8], *gaps, gaps[2] + [22, 4]])
    wide, long = own.uniform(-3, 6), own.uniform(88, 108)
    close = scene == "nearly touching"
    web_mm = random.uniform(0.7, 1.5) if close else own.uniform(2.5, 6)
    spreads = random.uniform(*_SPREADS_DEG.get(scene, ([4, 2, 3], [26, 14, 20])))
    leans = np.append(0, spreads.cumsum())
    leans += random.uniform(-5, 5) - leans[1:3].mean()
    mask, creases = np.zeros(_CANVAS, np.uint8), np.zeros(_CANVAS, np.float32)
    palm = [*edges, [46 + wide, 40], [48 + wide, long - 25], [33, long], [40, 230], [-36, 230], [-28, long]]
    palm += [[-41 - wide, long - 25], [-43 - wide, 40]]
    cv2.fillPoly(mask, [_px(palm).round().astype(np.int32)], 1)
    for finger, length_mm in enumerate(own.uniform(0.9, 1.1) * np.array([52, 68, 72, 64])):
        base, heading = edges[finger : finger + 2].mean(axis=0), _heading(leans[finger])
        width_mm = edges[finger + 1, 0] - edges[finger, 0] - web_mm
        _stroke(mask, [base - 6 * heading, base + length_mm * heading], width_mm)
        half = _heading(leans[finger] + 90) * width_mm / 2
        for along_mm in (2, 0.4 * length_mm, 0.75 * length_mm):
            _stroke(creases, [base + along_mm * heading - half, base + along_mm * heading + half], 1)
    for gap, lean in zip(gaps, (leans[1:] + leans[:-1]) / 2, strict=True):
        _stroke(mask, [gap + _heading(lean) * web_mm / 2, gap + _heading(lean) * 80], web_mm - 0.4, 0)
    root, thumb_deg = np.array([30, long - 25]), random.uniform(*_THUMB_DEG.get(scene, (38, 75)))
    knuckle = root + 36 * _heading(thumb_deg)
    _stroke(mask, [root, knuckle], 32)
    _stroke(mask, [knuckle, knuckle + 42 * _heading(thumb_deg + random.uniform(-15, 15))], 21)
    for line in (
        [[-42, 32], [-5, 24], [18, 8]],
        [[44, 28], [5, 36], [-25, 55]],
        [[44, 30], [12, 52], [5, 90]],
    ):
        _stroke(creases, line + own.uniform(-4, 4, (3, 2)), 1.2)
    rim = np.minimum(cv2.distanceTransform(mask, cv2.DIST_L2, 3) / (7 * _PX_PER_MM), 1)
    roundness = 1 - random.uniform(0.1, 0.5) * (1 - rim) ** 2
    texture = 1 + 0.03 * _blotches(_CANVAS, 150, own) + 0.04 * _blotches(_CANVAS, 25, own)
    lines = 1 - own.uniform(0.15, 0.45) * cv2.GaussianBlur(creases, (0, 0), 1)
    return mask, own.uniform(0.5, 0.7) * roundness * texture * lines, gaps


def _things_on_the_hand(gaps_mm, random, scene):
    cover, grey = np.zeros(_CANVAS, np.uint8), random.choice([0.05, 0.25, 0.95])
    if scene == "pads":
        grey = random.uniform(0.03, 0.25)
        top_mm = -random.uniform(12, 25) - 8
        _stroke(cover, [[-80, top_mm + 8], [80, top_mm]], 16)
        if random.random() < 0.6:
            _stroke(cover, [[0, -30], [0, -5]], 18)
    elif scene == "middle fingers hidden":
        grey = random.uniform(0.02, 0.12)
        edge = gaps_mm[[0, 2]] - [0, random.uniform(5, 10)]
        cv2.fillPoly(cover, [_px([*edge, [50, -90], [-50, -90]]).round().astype(np.int32)], 1)
    elif scene == "pegs":
        for gap in gaps_mm[random.permutation(3)[:2]]:
            _stroke(cover, [gap * [1.2, 1] - [0, random.uniform(12, 25)]] * 2, 7)
    elif scene == "rings":
        for pair in (gaps_mm[:2], gaps_mm[1:])[: random.integers(1, 3)]:
            _stroke(cover, pair + np.array([[4, -8], [-4, -8]]), random.uniform(4, 7))
    elif scene == "sleeve":
        _stroke(cover, [[0, 165], [0, 260]], random.uniform(90, 125))
        grey = random.uniform(0.3, 0.95)
    return cover, grey


def _ground(shape, hand, random, scene):
    if scene == "grey ground":
        return random.uniform(0.2, 0.33) * (1 + 0.1 * _blotches(shape, 4, random))
    if scene == "bright ground":
        shadow = cv2.GaussianBlur(np.roll(hand, random.integers(-6, 7, 2), (0, 1)), (0, 0), 5)
        return random.uniform(0.88, 1) * (1 - 0.15 * shadow)
    ground = np.full(shape, random.uniform(0.02, 0.12), np.float32)
    if scene == "clutter":
        for _ in range(12):
            corner, size = random.integers(0, shape[::-1]), random.integers(8, shape[0] // 3, 2)
            grey = random.uniform(0, 0.35) if random.random() < 0.7 else random.uniform(0.8, 1)
            cv2.rectangle(ground, (corner - size).tolist(), (corner + size // 2).tolist(), grey, cv2.FILLED)
    return ground


def _light(shape, random, scene):
    if scene == "over-exposed":
        return random.uniform(1.8, 3)
    if scene not in ("uneven light", "hot spot"):
        return 1
    y, x = np.meshgrid(*(np.linspace(-1, 1, length) for length in shape), indexing="ij", sparse=True)
    spot_x, spot_y = random.uniform(-0.6, 0.6, 2)
    if scene == "hot spot":
        return 0.25 + 2.6 * np.exp(-((x - spot_x / 1.5) ** 2 + (y - spot_y / 1.5) ** 2) / 0.15)
    return 1.4 / (1 + random.uniform(0.5, 1.6) * ((x - spot_x) ** 2 + (y - spot_y) ** 2)) ** 2
