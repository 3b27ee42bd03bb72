"""One analysis of nodes: cut the nodules here, analyse them in a worker, and put the results in the scene."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from NoduleLogic.errors import InputError
from NoduleLogic.files import read_json
from NoduleLogic.imaging.itk import read_image
from NoduleLogic.imaging.reading import read_case
from NoduleLogic.jobs.analyses import Settings, build_analyses, margin_of, needs_radiomics
from NoduleLogic.jobs.entries import Pick, cut_entries
from NoduleLogic.jobs.handover import RESULT_FILE, write_job
from NoduleLogic.jobs.process import Python, Worker
from NoduleLogic.jobs.store import STATE_FOLDER, Store
from NoduleLogic.jobs.tables import write_table
from NoduleLogic.scene import habitats, results
from NoduleLogic.scene.reading import input_fingerprint, read_nodes
from NoduleLogic.scene.writing import add_case, with_findings


class NodeAnalysis:
    """`segment_ids` picks the rows (None: all). The inputs are read at once; later edits make the results stale."""

    def __init__(
        self, volume_node: Any, segmentation_node: Any, settings: Settings, segment_ids: Collection[str] | None = None
    ) -> None:
        self.nodes, self.settings = (volume_node, segmentation_node), settings
        analyses = build_analyses(settings)
        self.needs_radiomics = needs_radiomics(analyses)
        case = read_nodes(volume_node, segmentation_node)
        if not case.outlines:
            raise InputError(f"{segmentation_node.GetName()} has no segments. Outline each nodule in Segment Editor.")
        present = [outline.id for outline in case.outlines]
        picks = {key: Pick(0) for key in (present if segment_ids is None else segment_ids)}
        if strangers := [key for key in picks if key not in present]:
            raise InputError(f"{segmentation_node.GetName()} has no segment with the ID '{strangers[0]}'.")
        if not picks:
            raise InputError("No segment is ticked. Tick at least one.")
        self.fingerprint = input_fingerprint(case)
        self.entries = cut_entries(case, picks, margin_of(analyses))

    def start(self, python: Python, worker: Worker) -> None:
        write_job(worker.folder, self.entries, self.settings, self.nodes[0].GetName())
        worker.start(python, ["scene", str(worker.folder)])

    def collect(self, worker: Worker) -> dict[str, Any]:
        """Wait for the worker, and give its results."""
        worker.result()
        if log := worker.log().strip():
            logging.getLogger(__name__).info(log)
        found: dict[str, Any] = read_json(worker.folder / RESULT_FILE)
        return found

    def publish(self, worker: Worker) -> Any:
        """Wait for the worker, and give the table node."""
        found = self.collect(worker)
        if not all(node.GetScene() and node.GetScene().IsNodePresent(node) for node in self.nodes):
            raise InputError("The volume or the segmentation was removed during the analysis. Load it and apply again.")
        table = results.publish_table("+".join(self.settings.only), *self.nodes, found, self.fingerprint)
        if "habitat" in self.settings.only:
            rows = [record["row"] for record in found["records"] if record["row"].get("habitat_map")]
            habitats.publish_maps(table, {row["segment_id"]: _maps(worker.folder, row) for row in rows})
        return table

    def run(self, python: Python) -> Any:
        worker = Worker()
        try:
            self.start(python, worker)
            return self.publish(worker)
        finally:
            worker.close()


def _maps(folder: Path, row: dict[str, Any]) -> habitats.NoduleMaps:
    labels, *moran = (read_image(folder / row[c]).layers[0] for c in results.FILE_COLUMNS if row.get(c))
    return habitats.NoduleMaps(row["nodule"], labels, *moran)


def export_results(table: Any, path: Path) -> None:
    """The full table as CSV or XLSX, with every digit."""
    results.refresh_staleness(table)
    if results.is_stale(table):
        raise InputError("These results are out of date. Apply again, then export.")
    found = results.results_of(table)
    write_table(path, found["columns"], (record["row"] for record in found["records"]))


def open_batch_case(scene: Any, out: Path, row: dict[str, str]) -> tuple[Any, Any, dict[str, Any]]:
    """Load the case behind a row of a batch's table, with its names and findings. Also gives the row's record."""
    stored = Store(out, out / STATE_FOLDER).stored(row["patient"], row["scan"])
    records = stored.get("records", [])
    record = next((r for r in records if all(r["row"][key] == row[key] for key in ("nodule", "segment_id"))), None)
    if record is None:
        raise InputError(f"{out} no longer holds this row's results. Run the batch again.")
    source = stored["sources"][record["request"]]
    case = read_case(Path(source["image"]), Path(source["mask"]), split_pieces=stored["split_pieces"])
    beside = {r["row"]["segment_id"]: r for r in records if stored["sources"][r["request"]] == source}
    outlines = [
        replace(with_findings(outline, known["details"].get("findings", {})), name=known["row"]["nodule"])
        if (known := beside.get(outline.id))
        else outline
        for outline in case.outlines
    ]
    findings = case.findings | record["details"].get("findings", {})
    name = " ".join(filter(None, [row["patient"], row["scan"][-24:]]))
    return *add_case(scene, replace(case, outlines=outlines, findings=findings), name), record
