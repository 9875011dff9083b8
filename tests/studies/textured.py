"""Studies imported from made-up palms, whose labels may lie."""

import cv2
import numpy as np

from tests.recognition.textures import placed
from tests.support import ok


def honest(people=4, sessions=(1, 2), samples=2):
    """Images by (subject, hand, session, sample)."""
    return {
        (f"P{palm // 2}", ("left", "right")[palm % 2], session, sample): placed(palm, 10 * session + sample)
        for palm in range(2 * people)
        for session in sessions
        for sample in range(1, samples + 1)
    }


def import_images(study, folder, images, bands=None):
    """`bands` maps each wavelength to what it makes of an image."""
    rows = ["path,subject,hand,session,sample,wavelength_nm"]
    for label, image in images.items():
        for nm, change in (bands or {550: lambda same: same}).items():
            name = f"{label[0]}/{'_'.join(map(str, label[1:]))}_{nm}.png"
            (folder / name).parent.mkdir(exist_ok=True)
            cv2.imwrite(str(folder / name), np.uint8(np.clip(255 * change(image), 0, 255)))
            rows.append(",".join(map(str, [name, *label, nm])))
    (folder / "manifest.csv").write_text("\n".join(rows))
    ok("import", study.folder, folder / "manifest.csv", "--roi")
    return study.folder
