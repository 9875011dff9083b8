"""The CPU time of `suspects`, beside one comparison of all pairs by the orientation code's first stage.

python -m benchmarks.suspects STUDY
"""

import sys
import time
from pathlib import Path

from benchmarks.measure import compare
from palmlab.analysis.galleries import load_galleries
from palmlab.analysis.suspects import find_suspects
from palmlab.core.monitor import Monitor
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.decisions import warm_up
from palmlab.study.folder import StudyFolder


def main(folder):
    study = StudyFolder.open(Path(folder))
    galleries = load_galleries(study, None, Monitor())
    warm_up()
    for kept in study.cache_folder.glob("*/labels-*.json"):
        kept.unlink()
    start_s = time.process_time()
    found = find_suspects(study, Monitor())
    middle_s = time.process_time()
    for templates in (band for gallery in galleries for band in gallery.templates):
        code.distances(templates, templates)
    compare("Suspects", middle_s - start_s, "all pairs", time.process_time() - middle_s)
    for suspect in found.suspects:
        print(f"  {suspect.kind}: {suspect.reason}")


if __name__ == "__main__":
    main(*sys.argv[1:])
