"""Nothing fails for want of a package before that is offered. test_desktop.py sets NODULESUITE_PYTHON for this."""

import os
import sys
from functools import partial
from pathlib import Path
from unittest import TestCase, mock

import slicer

# Slicer does not put a script's folder on the path.
sys.path.insert(0, str(Path(__file__).parent))
from driving import FOLDER, open_panel, pause, press, run_checks, wait_until
from hiding import Installer

import nodulesuite
from nodulesuite.api.needs import Needs
from nodulesuite.core import validation
from nodulesuite.errors import MissingPackageError
from nodulesuite.optional import PACKAGES
from nodulesuite.panels import application, tables
from nodulesuite.panels.sample import load_phantom
from nodulesuite.panels.watcher import watcher

WORKBOOK = FOLDER / "cohort.xlsx"
MODEL = Path(__file__).parents[1] / "core" / "version1" / "rules"
installer = Installer()


def start_afresh(module):
    slicer.mrmlScene.Clear()
    installer.hide()
    validation._validator.cache_clear()
    return open_panel(module)


def check_a_shipped_model_has_its_card_and_applies_in_another_python():
    for module in ("NoduleHabitat", "NoduleRules", "NoduleRisk"):
        panel = start_afresh(module)
        load_phantom()
        press(panel.job)
        assert not installer.offers
    assert "Scope" in panel.ui.card.text


def check_export_and_add_to_cohort_offer_the_writer():
    panel = open_panel("NoduleRisk")
    panel.results.export(FOLDER / "exported.xlsx")
    assert installer.offers == [{"openpyxl"}]
    installer.hide()
    panel.inputs.save_case(WORKBOOK, "new patient")
    assert (installer.offers, "Added 3 nodules" in panel.job.ui.message.text) == ([{"openpyxl"}], True)


def check_train_offers_the_reader_again_if_it_was_declined():
    train = start_afresh("NoduleRules").train
    installer.agrees = False
    train.ui.cohort.currentPath = str(WORKBOOK)
    pause()
    assert (installer.offers, "were not installed" in train.job.ui.message.text) == ([{"openpyxl"}], True)
    installer.agrees = True
    train.job.ui.run.click()
    assert train.ui.label.findText("label") >= 0


def check_a_batch_says_which_columns_it_uses_and_its_case_opens():
    batch = start_afresh("NoduleHabitat").batch
    batch.ui.all_analyses.checked = False
    batch.ui.cohort.currentPath, batch.ui.output.currentPath = str(WORKBOOK), str(FOLDER / "batch")
    press(batch.job)
    assert not installer.offers
    assert all(word in batch.job.ui.remarks.text for word in ("Columns of cohort.xlsx", "halo"))
    tables.select_row(batch.ui.table, 0)
    batch.ui.open_case.click()
    assert batch.settings.inputs[1], batch.job.ui.message.text


def check_a_users_model_is_opened_by_its_button_or_by_apply():
    for by_button in (True, False):
        panel = start_afresh("NoduleRules")
        load_phantom()
        panel.ui.modelSection.collapsed, panel.ui.model.currentPath = False, str(MODEL)
        assert (panel.model, installer.offers, panel.ui.install.isHidden()) == (None, [], False)
        panel.ui.install.click() if by_button else press(panel.job)
        assert (installer.offers, panel.ui.install.isHidden()) == ([{"fastjsonschema"}], True)
        assert "Scope" in panel.ui.card.text


def check_process_offers_what_its_model_needs():
    import NoduleRules

    start_afresh("NoduleRisk")
    assert NoduleRules.NoduleRulesLogic().process(*load_phantom(), models=[MODEL]).GetNumberOfRows() == 3
    assert installer.offers == [{"fastjsonschema"}]


def check_slicers_own_python_gets_all_in_one_offer():
    del os.environ["NODULESUITE_PYTHON"]
    train = start_afresh("NoduleHabitat").train
    train.ui.cohort.currentPath = str(WORKBOOK)
    assert (installer.offers, train.ui.label.findText("label") >= 0) == ([set(PACKAGES["core"])], True)


def rename_a_nodule(panel):
    segment = panel.inputs.settings.current.segmentation.GetSegmentation().GetNthSegment(0)
    segment.SetName(segment.GetName() + "'")


def check_a_module_that_went_without_packages_goes_on_once_another_has_installed_them():
    panel = start_afresh("NoduleRisk")
    load_phantom()
    press(panel.job)
    installer.hide()
    installer.agrees = False
    rename_a_nodule(panel)
    wait_until(lambda: application.NOT_INSTALLED in panel.job.ui.message.text)
    installer.agrees = True
    press(open_panel("NoduleHabitat").job)
    open_panel("NoduleRisk")
    assert (len(installer.offers), panel.job.ui.message.text) == (2, "")
    wait_until(lambda: not panel.results.is_stale, 120)


def check_a_job_that_starts_by_itself_behind_the_dialog_brings_no_second_one():
    panel = open_panel("NoduleRisk")
    installer.hide()

    def take_time(requirements):
        rename_a_nodule(panel)
        wait_until(lambda: application.NOT_INSTALLED in panel.job.ui.message.text)
        return installer.offer(requirements)

    with mock.patch.object(application, "user_agrees", take_time):
        application.ensure_packages(Needs(["core"], radiomics=False))
    watcher().redraw()
    wait_until(lambda: not panel.results.is_stale, 120)
    assert (len(installer.offers), panel.job.ui.message.text) == (1, "")


def check_a_parameter_file_without_pyradiomics_is_refused_before_any_download():
    installer.hide()
    call = partial(nodulesuite.agreement, cohort=WORKBOOK, set=Path(__file__))
    refusal = TestCase().assertRaisesRegex(MissingPackageError, "PyRadiomics")  # noqa: PT027 - Slicer has no pytest
    with mock.patch.dict(sys.modules, radiomics=None), refusal:
        application.ensure_packages(application.needs_of_call(call))
    assert not installer.offers


sys.exit(run_checks(globals()))
