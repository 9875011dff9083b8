"""Recognition under a 3 % gain pattern, at full size: python -m benchmarks.pattern [SEED [STRANGERS]]

Ten simulated palms are enrolled through the simulated rig, in the two bands of the paper. Each probe is
identified twice: with every pixel corrected, and with the 16x16 block means alone.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from palmlab.analysis.galleries import load_galleries
from palmlab.analysis.identification import recognise
from palmlab.api import Study
from palmlab.core.cube import ArrayCube
from palmlab.core.labels import HANDS
from palmlab.core.monitor import Monitor
from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab.core.references import STACK_NAMES
from palmlab.storage.cube_file import write_cube
from palmlab.study.folder import StudyFolder
from palmlab_simulators.hand.scene import HandScene
from tests.calibration.rigs import CalibratedRig

BANDS_NM, PALMS, SAMPLES = (700, 960), 10, 3
BASELINE_PROBES = 100


def blocks_only(cube):
    references = replace(cube.references, **dict.fromkeys(set(STACK_NAMES) - {"panel"}))
    return ArrayCube(cube.array(), cube.wavelengths_nm, cube.info, cube.exposures_s, references)


def identifier(folder, enrolled):
    """Imports the cubes into a study, and returns a function that identifies a cube in it."""
    folder.mkdir()
    rows = ["path,subject,hand,session,sample"]
    for (subject, hand, sample), cube in enrolled.items():
        write_cube(folder / f"{len(rows)}.h5", cube)
        rows.append(f"{len(rows)}.h5,{subject},{hand},1,{sample}")
    (folder / "manifest.csv").write_text("\n".join(rows), "utf-8")
    Study.create(folder / "study").import_(folder / "manifest.csv")
    study = StudyFolder.open(folder / "study")
    load = cache(lambda bands_nm: load_galleries(study, bands_nm, Monitor()))
    return lambda cube: recognise(study, cube, None, None, load)


def main(seed, strangers):
    rig = CalibratedRig(PAPER_FRAME_SHAPE, BANDS_NM, seed=seed, fixed_pattern=0.03)
    palms = [(f"E{seed}-{index}", HANDS[index % 2]) for index in range(PALMS)]
    enrolled = {
        (*palm, n): rig.capture(HandScene(*palm, 1, n)) for palm in palms for n in range(1, SAMPLES + 1)
    }
    with tempfile.TemporaryDirectory() as folder:
        ours = identifier(Path(folder, "ours"), enrolled)
        theirs = identifier(
            Path(folder, "blocks"), {key: blocks_only(cube) for key, cube in enrolled.items()}
        )
        for kind, count in (("enrolled palms", strangers // 5), ("strangers", strangers)):
            every, blocks = Counter(), Counter()
            for index in range(count):
                palm = (f"S{seed}-{index}", HANDS[index % 2]) if kind == "strangers" else palms[index % PALMS]
                cube = rig.capture(HandScene(*palm, 2, index))
                answers = [(every, ours(cube))]
                if index < BASELINE_PROBES:
                    answers.append((blocks, theirs(blocks_only(cube))))
                for tally, answer in answers:
                    right = (answer.subject, answer.hand) == palm
                    tally["named" if right else "wrongly named" if answer.subject else answer.decision] += 1
            print(
                f"{count} simulated {kind}: {dict(every)}; with block means alone: {dict(blocks)}", flush=True
            )
    print("Targets: 99% of enrolled palms named, and at most 1 of 1,000 strangers")


if __name__ == "__main__":
    main(*map(int, [*sys.argv[1:], *(2027, 1000)[len(sys.argv) - 1 :]]))
