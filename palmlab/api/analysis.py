"""Recognising palms, measuring recognition and choosing bands."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from palmlab.analysis.answers import Answer, Claim
from palmlab.api.base import AnyPath, OpenStudy, band_list, path_or_none
from palmlab.core.labels import Hand, parse_hand
from palmlab.core.monitor import Monitor
from palmlab.recognition.matcher import Matcher

if TYPE_CHECKING:
    from palmlab.analysis.band_study import BandResult
    from palmlab.analysis.evaluation import StudyEvaluation
    from palmlab.analysis.suspects import Suspect


class Analysis(OpenStudy):
    def identify(
        self,
        cube: AnyPath,
        *,
        roi: bool = False,
        wavelength_nm: float | None = None,
        false_match_rate: float | None = None,
    ) -> Answer:
        """Say whose palm a file shows. `wavelength_nm` is the band of a lone image."""
        from palmlab.analysis.identification import recognise_file

        return recognise_file(
            self._study,
            Path(cube),
            cropped=roi,
            wavelength_nm=wavelength_nm,
            false_match_rate=false_match_rate,
        )

    def verify(
        self,
        subject: str,
        hand: Hand | None,
        cube: AnyPath,
        *,
        roi: bool = False,
        wavelength_nm: float | None = None,
        false_match_rate: float | None = None,
    ) -> Answer:
        """Say whether a file shows this volunteer's palm."""
        from palmlab.analysis.identification import recognise_file

        return recognise_file(
            self._study,
            Path(cube),
            Claim(subject, hand and parse_hand(hand)),
            cropped=roi,
            wavelength_nm=wavelength_nm,
            false_match_rate=false_match_rate,
        )

    def suspects(self, *, monitor: Monitor | None = None) -> "list[Suspect]":
        """List what looks wrong, each with its `kind`, `subjects`, `reason` and `cubes` to correct."""
        from palmlab.analysis.suspects import find_suspects

        return list(find_suspects(self._study, monitor or Monitor()).suspects)

    def evaluate(
        self,
        matcher: str | Matcher = "code",
        *,
        cu: float | None = None,
        bands_nm: Sequence[float] | None = None,
        gallery_samples: int = 3,
        all_against_all: bool = False,
        probe_bands_nm: Sequence[float] | None = None,
        open_set: bool = False,
        false_match_rate: float | None = None,
        against: str | Matcher | None = None,
        units: str | None = None,
        report: AnyPath | None = None,
        scores: AnyPath | None = None,
        plots: AnyPath | None = None,
        overwrite: bool = False,
        monitor: Monitor | None = None,
    ) -> "StudyEvaluation":
        """Measure recognition. The result's `summary` is the command's JSON, and its `scores` are arrays.

        `matcher` and `against` are each an installed matcher's name, or a `Matcher`. `cu` replaces their own,
        if they have one. The other options are the command's. Raise `PalmlabError` if the study has too few
        samples, lacks a band or mixes units, or if a matcher fails.
        """
        from palmlab.analysis.evaluation import Protocol, evaluate_study

        return evaluate_study(
            self._study,
            monitor or Monitor(),
            matcher=matcher,
            cu=cu,
            bands_nm=band_list(bands_nm),
            protocol=Protocol(
                gallery_samples, all_against_all, band_list(probe_bands_nm), open_set, false_match_rate
            ),
            against=against,
            units=units,
            plots=path_or_none(plots),
            report=path_or_none(report),
            scores=path_or_none(scores),
            overwrite=overwrite,
        )

    def bands(
        self,
        max_bands: int = 3,
        *,
        matcher: str | Matcher = "2dpca",
        cu: float | Sequence[float] = (0.85, 0.90, 0.95),
        only_nm: Sequence[float] | None = None,
        fwhm_nm: float | None = None,
        parts: AnyPath | None = None,
        budget: float | None = None,
        camera: AnyPath | None = None,
        snr: float | None = None,
        tolerance_nm: float | None = None,
        units: str | None = None,
        report: AnyPath | None = None,
        adopt: bool = False,
        monitor: Monitor | None = None,
    ) -> "BandResult":
        """Search every combination of up to `max_bands` bands, or with `fwhm_nm` or `parts` light sources.

        `matcher` is an installed matcher's name, or a `Matcher`; one that has no Cu is searched once. The
        other options are the command's. The result's `summary` is the command's JSON, and its `study` has the
        curves and maps as arrays. Raise `PalmlabError` if the study cannot be searched as asked, or the
        matcher fails.
        """
        from palmlab.analysis.band_study import run_band_study
        from palmlab.analysis.device import Lighting

        return run_band_study(
            self._study,
            monitor or Monitor(),
            matcher=matcher,
            cu=np.atleast_1d(cu).tolist(),
            max_bands=max_bands,
            only_nm=band_list(only_nm),
            lighting=Lighting.asked_for(
                fwhm_nm=fwhm_nm, parts=parts, camera=camera, snr=snr, budget=budget, tolerance_nm=tolerance_nm
            ),
            units=units,
            report=path_or_none(report),
            adopt=adopt,
        )

    def adopt(
        self, bands_nm: Sequence[float] | None, *, check_fakes: bool | None = None
    ) -> tuple[float, ...]:
        """Identify by these bands from now on, or with None by the default ones. Return those adopted.

        A `check_fakes` of None leaves that check alone. Raise `PalmlabError` for a band the study lacks.
        """
        from palmlab.study.settings import adopt_bands

        return adopt_bands(self._study, band_list(bands_nm) or (), check_fakes).adopted_bands_nm
