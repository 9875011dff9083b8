"""Black out what is not the hand, going by the empty panel and by the skin's spectrum.

What is left of the locating band is a hand on a black ground. Whatever neither can tell from skin stays as
it was, so a cube that proves nothing is located as a plain image would be.
"""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.cube import Cube
from palmlab.core.references import WHOLE
from palmlab.recognition.roi.empty_panel import LEAST_PALM, Cover
from palmlab.recognition.roi.placement import Box, Placement
from palmlab.recognition.roi.registration import SURE_LIKENESS, Follower, read_patch
from palmlab.recognition.roi.resample import binned, cut, finite, part_about, warp, window
from palmlab.recognition.roi.skin_colour import TELLING_NM, like_skin, likeliest_skin

_LEAST_SHARE_OF_COUNTS = 0.25  # Without references, a dimmer band is mostly the sensor's offset.
_MOST_CLIPPED = 0.2  # Of the palm. A saturated band gives skin no one colour.
_LEAST_GROUND = 0.1  # Of a close-up.
_OVERVIEW_PX = 250
_PALM = Box(width=0.7, top=0.3, height=0.65)
_CLOSE_UP, _CLOSE_UP_COLUMNS, _PALM_IN_CLOSE_UP = (
    Box(width=2.0, top=-0.6, height=1.6),
    200,
    np.s_[90:155, 65:135],
)
_FINGERS_IN_CLOSE_UP = np.s_[56:76, 60:140]
_GAPS_IN_CLOSE_UP = np.s_[40:85, 40:60], np.s_[40:85, 140:160]
_SKIN_GREYS = 0.6, 1.15  # Of the palm's own, in shade and in full light.
IN_CLOSE_UP = Placement((49.5, 59.5), (149.5, 59.5))


class Evidence:
    """What a cube knows besides the `image` of one `band`. It is false if there is nothing."""

    def __init__(self, cube: Cube, band: int, image: Floats) -> None:
        self._cube, self._image = cube, finite(image)
        self._panel = cube.references.panel if cube.references else None
        if np.isnan(cube.wavelengths_nm).all():
            others = [0, cube.shape[0] - 1, cube.shape[0] // 4]
        else:
            others = [cube.nearest_band(wavelength_nm) for wavelength_nm in TELLING_NM]
        self._bands = list(dict.fromkeys([band, *others]))
        self.bin_px = self._panel.bin_px if self._panel else max(1, min(image.shape) // _OVERVIEW_PX)

    def __bool__(self) -> bool:
        is_light = bool(self._image[::8, ::8].mean() > 0)  # Logarithms, say, have no black.
        return is_light and (self._panel is not None or len(self._bands) > 1)

    @cached_property
    def cover(self) -> Cover | None:
        """What lies on the panel. None if the empty panel is not known, or not recognised."""
        return self._cover(self._whole) if self._panel else None

    def close_up(self, placement: Placement, *, quick: bool = False) -> Floats:
        """Return the gaps and the palm of a hand that lies about there, where they lie `IN_CLOSE_UP`.

        If `quick`, no other band is read whole, so only the locating band is compared with the panel.
        """
        bands = []
        for band, place in zip(self._bands, self._registered(placement), strict=True):
            part = part_about(partial(self._read, band), self._image.shape, place, _CLOSE_UP)
            bands.append(cut(*part, _CLOSE_UP, _CLOSE_UP_COLUMNS))
        stack, corners = np.stack(bands), placement.outline(_PALM)
        picture = self._skin(stack, _PALM_IN_CLOSE_UP, corners)
        if picture[_FINGERS_IN_CLOSE_UP].mean() < 0.55 * picture[_PALM_IN_CLOSE_UP].mean():
            # The palm may be under a plaster or a copy. If so, the fingers too have a ground that goes black.
            both = np.maximum(picture, self._skin(stack, _FINGERS_IN_CLOSE_UP, corners))
            if (both < 0.2 * both[_FINGERS_IN_CLOSE_UP].mean()).mean() > _LEAST_GROUND:
                picture = both
        quick &= self._panel is not None and len(bands) > 1
        if cover := self._cover(binned(self._image, self.bin_px)[None]) if quick else self.cover:
            in_blocks, skin = placement.scaled(1 / self.bin_px), np.median(stack[0][_PALM_IN_CLOSE_UP])
            picture *= warp(cover.weight, in_blocks, _CLOSE_UP, _CLOSE_UP_COLUMNS)
            # A ring cuts off the end of a gap, which is too small to be taken for ground by its evenness.
            not_skin = (cover.unchanged < _SKIN_GREYS[0] * skin) | (cover.unchanged > _SKIN_GREYS[1] * skin)
            ground = warp(not_skin.astype(np.float32), in_blocks, _CLOSE_UP, _CLOSE_UP_COLUMNS)
            for gap in _GAPS_IN_CLOSE_UP:
                picture[gap] *= 1 - ground[gap]
        return picture

    def overviews(self, guess: Placement | None) -> Iterator[Floats]:
        """Yield the whole frame in blocks of `bin_px`, once for each place that may hold the palm."""
        bands = self._whole
        rows, columns = shape = bands.shape[1:]
        radius = max(2, round(LEAST_PALM * min(shape)))
        places = [
            self.cover.widest if self.cover else None,
            likeliest_skin(bands, self._cube.wavelengths_nm[self._bands], radius),
            tuple(guess.scaled(1 / self.bin_px).to_image([0, 0.6])) if guess else None,
            (columns / 2, rows / 2),
        ]
        pictures: list[Floats] = []
        for place in filter(None, places):
            square = np.add(place, [[-radius], [radius]])
            picture = self._skin(bands, window(square, shape), square * self.bin_px)
            if self.cover:
                picture *= self.cover.weight
            if not any(np.abs(picture - other).mean() <= 0.05 * other.mean() for other in pictures):
                pictures.append(picture)
                yield picture

    def _registered(self, placement: Placement) -> list[Placement]:
        """Where the palm lies in each band."""
        (first, *others), shape, places = self._bands, self._image.shape, [placement]
        if others:
            follower = Follower(read_patch(partial(self._read, first), shape, placement), placement, shape)
            for sighting in (follower.look(partial(self._read, band)) for band in others):
                trusted = sighting.fine or sighting.likeness >= SURE_LIKENESS
                places.append(sighting.placement if trusted else placement)
        return places

    def _skin(self, bands: Floats, palm: tuple[slice, slice], in_frame: Floats) -> Floats:
        """The locating band where it is like the `palm`, whose corners in the frame are `in_frame`."""
        cube = self._cube
        stored = [cube.band(band, *window(in_frame, self._image.shape)) for band in self._bands]
        kept = np.array([(values == values.max()).mean() < _MOST_CLIPPED for values in stored])
        if cube.references is None and cube.info.values == "counts":
            levels = np.median(bands[:, *palm], axis=(1, 2))
            kept &= levels >= _LEAST_SHARE_OF_COUNTS * levels[0]
        picture: Floats = np.maximum(bands[0], 0)
        if kept[0]:
            picture *= like_skin(bands[kept], cube.wavelengths_nm[self._bands][kept], palm)
        return picture

    @cached_property
    def _whole(self) -> Floats:
        return np.stack([binned(self._read(band, WHOLE, WHOLE), self.bin_px) for band in self._bands])

    def _cover(self, bands: Floats) -> Cover | None:
        assert self._panel is not None
        count, rows, columns = bands.shape
        return Cover.of(bands, np.stack([self._panel[band][:rows, :columns] for band in self._bands[:count]]))

    def _read(self, band: int, rows: slice, columns: slice) -> Floats:
        if band == self._bands[0]:
            return self._image[rows, columns]
        return finite(self._cube.corrected(band, rows, columns))
