"""Where the parts of an orientation-code template lie, in 32-bit words.

A cell is four bits, one for each orientation, and a word holds eight cells of a row. Each of the two
scales is stored twice: densely, to be shifted when the template is the probe, and at every second row
and column, to stay in place when it is in the gallery.

A cell with no texture, or shifted in from outside the ROI, is 0000 in a probe and 0101 in a gallery.
It therefore agrees by chance at best, even with itself, and the kernels need no masks.
"""

import numpy as np

ROI_PX = 128
FINE_CELLS = 64  # A side, 2 px apart.
COARSE_CELLS = 32  # A side, 4 px apart.
BLANK_GALLERY_CELL = 0b0101

# The gallery's coarse code: the middle eight cells of each row, then the outer eight, in this order of rows.
# The first words thus cover the middle of the palm, which moves least when the hand turns.
SKETCH = 0
SKETCH_WORDS = 32
SKETCH_ROWS = np.array([7, 8, 6, 9, 5, 10, 4, 11, 3, 12, 2, 13, 1, 14, 0, 15])

# The gallery's fine code, (row in block, block), in 4x4 blocks of 8x8 cells.
BLOCKS = SKETCH + SKETCH_WORDS
BLOCK_ROWS = 8
BLOCK_WORDS = 128

# The probe's codes, (row, even or odd columns, word).
COARSE = BLOCKS + BLOCK_WORDS
FINE = COARSE + COARSE_CELLS**2 // 8

# How much of the ROI that is not flat, in per cent, has the texture of skin.
SKIN = FINE + FINE_CELLS**2 // 8

WORDS = SKIN + 16  # Whole cache lines.
