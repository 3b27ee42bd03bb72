"""A run's finished scans on disk, from which it resumes."""

import itertools
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from nodulesuite.core.advice import advice_to_json
from nodulesuite.core.columns import Cells
from nodulesuite.core.results import AnalysedScan, NoduleResult
from nodulesuite.core.segments import FAILED
from nodulesuite.errors import InputError
from nodulesuite.files import (
    PARTIAL_PREFIX,
    JsonObject,
    digest,
    is_partial,
    read_stored_json,
    safe_name,
    write_json,
)
from nodulesuite.imaging.formats.reading import files_of, read_image
from nodulesuite.running.outputs import Earlier, content_of, put_in_place, staging
from nodulesuite.running.scans import ScanSpec, Source

# A report that lacks these was cut short.
LAST_WORDS = {".pdf": b"%%EOF", ".html": b"</html>"}


def input_key(spec: ScanSpec) -> str:
    """Changes with the scan's rows and with any of its files, and with those of the scan that it is compared with."""
    compared = [input_key(spec.earlier), [one.earlier_nodule for one in spec.requests]] if spec.earlier else []
    return digest(repr(spec), files_stamp(spec.sources), compared)


def files_stamp(sources: Iterable[Source]) -> str:
    """From sizes and times, since reading 5,000 scans to hash them would take an hour."""
    stamps = []
    for path in dict.fromkeys(path for source in sources for path in source if path):
        try:
            stats = [(str(file), file.stat()) for file in files_of(path)]
            stamps.append([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats])
        except (OSError, InputError):
            stamps.append([])
    return digest(stamps)


def _with_shared_names(row: Cells) -> Cells:
    """Some rows of every scan stay in memory, and each would have its own copy of the columns' names."""
    return dict(zip(map(sys.intern, row), row.values(), strict=True))


class StoredScan(TypedDict, total=False):
    """A scan's file in the store. `maps` holds the hash of each of its maps and reports as it was written."""

    key: str
    split_pieces: bool
    mask_numbers: list[int]
    stamp: str
    maps: dict[str, str]
    records: list[JsonObject]
    tables: dict[str, list[Cells]]
    fault: str
    advice: list[JsonObject]
    memory: JsonObject
    sources: list[dict[str, str]]
    """Only in the files of release 0.1.0."""


class Store:
    """One JSON file for each scan in `state`, with no path of the user's; the maps that records name go under `root`.

    Where the user can edit the maps, `earlier` takes those that are out of date or in the way, and none is deleted.
    An outline that the user has corrected, and now gives as a mask, stays where it is.
    """

    def __init__(self, root: Path, state: Path, earlier: Earlier | None = None) -> None:
        self.root, self.state, self.earlier = root, state, earlier
        self._masks: set[Path] = set()

    def is_current(self, spec: ScanSpec, key: str) -> bool:
        """Failures are never kept: their cause may have been the machine."""
        stored = self.stored(spec.patient, spec.scan)
        if stored.get("key") != key or stored["fault"]:
            return False
        has_failed = any(record["row"]["status"] == FAILED for record in stored["records"])
        return not has_failed and all(self._is_sound(name, content) for name, content in stored["maps"].items())

    def _is_sound(self, name: str, content: str) -> bool:
        """Whether a file is as we wrote it or, where users may edit files, is still whole."""
        if (present := content_of(self.root / name)) == content:
            return True
        if not present or self.earlier is None:
            return False
        if not name.endswith(".nrrd"):
            data = (self.root / name).read_bytes()
            return bool(data) and LAST_WORDS.get(Path(name).suffix, b"") in data
        try:
            read_image(self.root / name)
        except InputError:
            return False
        return True

    def edited_maps(self, spec: ScanSpec) -> set[str]:
        """The scan's maps that are no longer as we wrote them."""
        written = self.stored(spec.patient, spec.scan)["maps"]
        return {name for name, content in written.items() if content_of(self.root / name) != content}

    def has(self, spec: ScanSpec) -> bool:
        return self._path(spec.patient, spec.scan).exists()

    def results(self, spec: ScanSpec) -> list[NoduleResult]:
        records = self.stored(spec.patient, spec.scan)["records"]
        return [NoduleResult.from_json(one | {"row": _with_shared_names(one["row"])}) for one in records]

    def table(self, spec: ScanSpec, name: str) -> list[Cells]:
        """The scan's rows of an analysis's own table."""
        return list(map(_with_shared_names, self.stored(spec.patient, spec.scan)["tables"].get(name, [])))

    def with_memory(self, spec: ScanSpec) -> ScanSpec:
        """The scan with what the analyses now remember of its earlier one, which is then part of its `input_key`."""
        if spec.earlier is None:
            return spec
        return replace(spec, earlier_memory=self.stored(spec.earlier.patient, spec.earlier.scan).get("memory", {}))

    def fault(self, spec: ScanSpec) -> str:
        return self.stored(spec.patient, spec.scan)["fault"]

    def stored(self, patient: str, scan: str) -> StoredScan:
        return read_stored_json(self._path(patient, scan)) or StoredScan()

    def save(self, spec: ScanSpec, key: str, result: AnalysedScan) -> None:
        """A map that comes out as it did before is left alone, with any edits that the user has made to it."""
        path = self._path(spec.patient, spec.scan)
        with staging(self.state) as folder:
            result.write_maps(folder)
            for name, data in result.files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            maps = {name: content_of(folder / name) for name in (*result.maps, *result.files)}
            old = self._withdraw(path)
            self._clear(old.keys() - maps.keys())
            for name, content in maps.items():
                present = content_of(self.root / name)
                is_due = content not in (present, old.get(name)) or not self._is_sound(name, content)
                if is_due and not self._is_mask(name):
                    if os.path.lexists(self.root / name):
                        self._clear([name])
                    put_in_place(folder / name, self.root / name)
        stored = StoredScan(
            key=key,
            split_pieces=spec.split_pieces,
            mask_numbers=spec.mask_numbers,
            stamp=files_stamp(spec.sources),
            maps=maps,
            records=[nodule.to_json() for nodule in result.nodules],
            tables=result.tables,
            fault=result.fault,
            advice=advice_to_json(result.advice),
            memory=result.memory,
        )
        write_json(path, stored)

    def keep_only(self, specs: list[ScanSpec]) -> None:
        """Remove the scans that have left the cohort, and what a kill left half written."""
        self._masks = {mask.resolve() for spec in specs for _, mask in spec.sources if mask}
        for folder in (self.root, *self.root.glob("*/*/"), self.state, self.state / "scans"):
            for path in filter(is_partial, list(folder.glob(f"{PARTIAL_PREFIX}*"))):
                path.unlink()
        kept = {self._path(spec.patient, spec.scan).name for spec in specs}
        for path in list((self.state / "scans").glob("*.json")):
            if path.name not in kept:
                self._clear(self._withdraw(path))
                path.unlink(missing_ok=True)

    def _withdraw(self, path: Path) -> dict[str, str]:
        """Drop a scan's records, so that they never name maps that are not theirs. Gives the hash of each map."""
        stored = read_stored_json(path) or {}
        # Release 0.1.0 kept no hashes.
        named = {name: "" for record in stored.get("records", ()) for name in record["files"]}
        maps: dict[str, str] = named | stored.get("maps", {})
        if stored:
            write_json(path, {"maps": maps})
        return maps

    def _is_mask(self, name: str) -> bool:
        return (self.root / name).resolve() in self._masks

    def _clear(self, names: Iterable[str]) -> None:
        for name in itertools.filterfalse(self._is_mask, names):
            if self.earlier:
                self.earlier.keep(name)
            else:
                (self.root / name).unlink(missing_ok=True)
            with suppress(OSError):
                (self.root / name).parent.rmdir()

    def _path(self, patient: str, scan: str) -> Path:
        return self.state / "scans" / f"{safe_name(scan, patient)}.json"
