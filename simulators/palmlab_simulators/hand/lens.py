"""What a lens that is not corrected for the infrared does across the spectrum, in placeholder figures."""

_FOCUSED_NM = 760.0  # The preview's band, in which an operator sets the focus.
_GROWTH_PER_NM = 1.6e-5  # 1.1 % from 420 to 1100 nm.
_DEFOCUS_MM_PER_NM = 1.0e-3


def magnification(wavelength_nm: float) -> float:
    """The picture's size about the frame's centre, as a multiple of its size in the focused band."""
    return 1 + _GROWTH_PER_NM * (wavelength_nm - _FOCUSED_NM)


def defocus_mm(wavelength_nm: float) -> float:
    """The sigma of the blur, measured on the hand."""
    return _DEFOCUS_MM_PER_NM * abs(wavelength_nm - _FOCUSED_NM)
