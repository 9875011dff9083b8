"""Other tools' files: ENVI, TIFF and single images."""
