"""Which extension means which format, in lower case."""

HDF5 = (".h5", ".hdf5", ".hdf", ".he5")
ENVI_HEADER = (".hdr",)
TIFF = (".tif", ".tiff")
IMAGE = (".png", ".bmp", ".jpg", ".jpeg")
READABLE = HDF5 + ENVI_HEADER + TIFF + IMAGE
ENVI_DATA = ("", ".img", ".dat", ".raw", ".bin", ".cue", ".bsq", ".bil", ".bip", ".hyspex", ".sli")
ENVI_DATA_WRITTEN = ".img"
