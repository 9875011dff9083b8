import base64
import csv
import re
from dataclasses import replace

import pytest

from palmlab.core.errors import StorageError
from palmlab.reports.band_figures import FIGURES
from palmlab.reports.band_report import write_band_report
from palmlab.reports.page import FORMATS, Provenance
from tests.bands.planted import planted, run

DRAWN = set(FIGURES) - {"budget"}
PROVENANCE = Provenance(
    study_name="<script>alert(1)</script>",
    simulated=True,
    origins={"generated": 97},
    people=6,
    palms=12,
    failures=[("=1+1 <i>left</i>", "No finger gaps & no palm.")],
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(*planted([0, 0.6, 0, 0, 0.6], palms=12), tmp_path_factory.mktemp("scratch"))


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    return write_band_report(study, tmp_path_factory.mktemp("report") / "new", PROVENANCE).parent


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_sets_our_figures_beside_the_papers(study, folder):
    page = (folder / "index.html").read_text(encoding="utf-8")
    for best in study.best:
        assert f">{100 * best.rank1:.2f}<" in page
        assert f">{100 * best.held_out_rank1:.2f}<" in page
    assert "700, 880, 960" in page
    assert "93.25" in page
    assert study.recommendation.reason in page


def test_the_page_is_self_contained_and_links_only_to_its_own_files(folder):
    page = (folder / "index.html").read_text(encoding="utf-8")
    pictures = re.findall(r'(?:src|srcset)="data:image/svg\+xml;base64,([^"]+)"', page)
    assert len(pictures) == len(re.findall("src(set)?=", page)) == 2 * len(DRAWN)
    assert all(b"(SIMULATED)" in base64.b64decode(picture) for picture in pictures)
    assert all((folder / link).is_file() for link in re.findall('href="([^"]+)"', page))
    assert all((folder / f"{name}.{extension}").stat().st_size for name in DRAWN for extension in FORMATS)


def test_users_text_stays_text(folder):
    page = (folder / "index.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "=1+1 &lt;i&gt;left&lt;/i&gt;" in page
    assert rows(folder / "failures.csv")[0]["sample"].startswith("'=")


def test_the_tables_hold_the_results_and_say_that_they_are_simulated(study, folder):
    assert [float(row["rank1"]) for row in rows(folder / "best.csv")] == [best.rank1 for best in study.best]
    best_pair = max(rows(folder / "pairs.csv"), key=lambda row: float(row["rank1"]))
    assert (best_pair["first_nm"], best_pair["second_nm"]) == ("650.0", "800.0")
    assert [{row["data"] for row in rows(path)} for path in folder.glob("*.csv")] == [{"simulated"}] * 7


def test_the_smallest_study_replaces_an_earlier_report_and_is_not_called_simulated(tmp_path):
    study = run(*planted([1], palms=2, side=128), tmp_path, matcher="code")
    (tmp_path / "pairs.png").write_bytes(b"earlier")
    page = write_band_report(study, tmp_path, replace(PROVENANCE, simulated=False, failures=[]))
    assert {path.stem for path in tmp_path.glob("*.png")} == {"accuracy", "sizes", "correlation"}
    for path in [page, *tmp_path.glob("*.svg"), *tmp_path.glob("*.csv")]:
        assert "simulated" not in path.read_text(encoding="utf-8").lower()


def test_a_folder_that_cannot_be_made_is_named(study, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(StorageError, match="taken"):
        write_band_report(study, tmp_path / "taken", PROVENANCE)
