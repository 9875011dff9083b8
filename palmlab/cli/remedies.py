"""How each remedy is followed on the command line."""

from palmlab.core.errors import Remedy

REMEDIES: dict[str, str] = {
    Remedy.ADD_FAKE_BANDS: "Add that to `bands_nm` in the rig file and run `palmlab calibrate`, "
    "or switch the check off with `palmlab adopt --no-check-fakes`.",
    Remedy.ALLOW_OVERWRITE: "Choose another name, or replace it with --overwrite.",
    Remedy.ALLOW_RELABEL: "Import it under that label, or give it yours with --relabel.",
    Remedy.CALIBRATE: "Calibrate first (`palmlab calibrate`).",
    Remedy.CALIBRATE_WHITE: "Run `palmlab calibrate --step white`, and then `--step dark`.",
    Remedy.CHECK_STUDY: "Run `palmlab check`.",
    Remedy.CHOOSE_UNITS: "Choose one with --units, or import them all alike (`convert --reflectance`).",
    Remedy.CREATE_STUDY: "Check the name and that its disk is connected, or make one with `palmlab init`.",
    Remedy.DEFINE_FIELD: "Define it with `palmlab settings --fields`.",
    Remedy.GIVE_PATTERN: "Give a manifest alone, or a folder with a --pattern such as {subject}_{sample}.jpg",
    Remedy.GIVE_WAVELENGTHS: "Give them to `import` or `convert` with --wavelengths, in order.",
    Remedy.GIVE_WAVELENGTHS_OR_AXES: "Give `import` or `convert` its --wavelengths, or its --axes.",
    Remedy.KEEP_COUNTS: "Leave out --reflectance.",
    Remedy.LIST_CUBES: "`palmlab list` shows the ones that are.",
    Remedy.NAME_AXES: "Give `import` or `convert` their order, as in --axes row,column,band.",
    Remedy.NAME_BANDS: "Add --wavelengths, as in red=660,nir=880, or as in 660,880 for numbered bands.",
    Remedy.NAME_DATASET: "Give `import` or `convert` its name with --dataset.",
    Remedy.NAME_HAND: "Say which with --hand.",
    Remedy.NAME_WAVELENGTH: "Say which it is with --wavelength.",
    Remedy.GIVE_IDENTITY: "Give the file that holds its secret key, with --identity.",
    Remedy.GIVE_RECIPIENT: "Give the public key that it was made with, with --recipient.",
    Remedy.REBUILD: "Run `palmlab rebuild STUDY`, which needs no backup.",
    Remedy.RESTORE: "Restore it from a backup, with `palmlab restore BACKUP STUDY`.",
    Remedy.SAY_CROPPED: "If it is cropped to the palm already, say so with --roi.",
    Remedy.IMPORT_CROPPED: "If the images are cropped already, import them into a new study with --roi.",
    Remedy.SET_RIG: "Give it one with `palmlab rig STUDY sim` or a rig file.",
    Remedy.TEST_RIG: "Check the rig with `palmlab doctor`, then try again.",
}
