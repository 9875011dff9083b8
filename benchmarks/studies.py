"""Large studies in seconds, for timing what depends on the number of cubes and not on their content."""

import os
from dataclasses import replace

from palmlab.analysis.rois import cut_rois, roi_cache
from palmlab.core.labels import HANDS, Label
from palmlab.storage.cube_file import CubeFile
from palmlab.storage.rows import NewCube
from palmlab.study.folder import new_cube_id


def pad_study(study, cubes):
    """Register volunteers of 28 cubes each until there are `cubes`. All are links to the last usable cube.

    Their ROIs are cached, at 32 kB for each cube and band: start from a cube with few bands.
    """
    records = study.registry.cubes()
    model = [record for record in records if record.usable][-1]
    with CubeFile(study.cube_path(model.cube_id)) as cube:
        info, rois = cube.info, cut_rois(cube).rois
    source = study.cube_path(model.cube_id)
    for start in range(len(records), cubes, 1000):
        batch = []
        for number in range(start, min(start + 1000, cubes)):
            label = Label(
                f"PAD{number // 28:05d}", HANDS[number // 7 % 2], number // 14 % 2 + 1, number % 7 + 1
            )
            batch.append(
                NewCube(replace(info, cube_id=new_cube_id(), label=label), model.wavelengths_nm, model.sha256)
            )
            os.link(source, study.cube_path(batch[-1].info.cube_id))
        roi_cache(study).write(study.registry.add_cubes(batch, "padding"), [rois] * len(batch))
