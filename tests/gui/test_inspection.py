"""A cube's figures in Review, and the check of the wavelengths in Set up."""

from palmlab.study.rig_file import newest_calibration


def test_review_shows_a_cubes_figures(operator, study):
    browser = operator.open(study.folder).review.browser
    operator.key("Ctrl+4")
    operator.until(lambda: browser.picture.cube)
    assert browser.quality.inspection is None
    operator.click("Quality")
    operator.reads("Pass, as far as the cube alone can tell")
    operator.reads("% of that in calibration")
    operator.choose(browser.quality.curve, "Light")
    assert abs(browser.quality.plot.curve.yData - 100).max() < 1


def test_set_up_checks_the_wavelengths(operator, study):
    panel = operator.open(study.folder).setup.axis
    operator.key("Ctrl+1")
    operator.click("Wavelengths")
    operator.reads("Not checked since this calibration")
    operator.choose(panel.source, "A standard")
    operator.click("Check the wavelengths")
    operator.reads("nothing to check the wavelengths against")
    operator.idle()
    operator.type("536.4, 641", panel.standard)
    operator.click("Check the wavelengths")
    operator.reads("Against a standard's peaks, the error is")
    operator.idle()
    assert newest_calibration(study).axis.features_nm == (536.4, 641)


def test_the_panel_can_be_left_out(operator, study):
    page = operator.open(study.folder).setup
    operator.key("Ctrl+1")
    operator.click("Calibrate again")
    operator.reads("Put the white target")
    operator.key("Space")
    operator.click(page.skip)
    operator.reads("Cover the lens")
    operator.key("Space")
    operator.reads("Ready for volunteers")
    assert newest_calibration(study).references.panel is None
