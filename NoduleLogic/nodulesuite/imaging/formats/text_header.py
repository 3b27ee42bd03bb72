"""What ITK overlooks in the text header of an NRRD or MetaImage file: units, a missing voxel size, the data's place."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.integrity import Payload
from nodulesuite.imaging.formats.plain_paths import is_plain, link_or_copy, plain_folder, plain_name, plain_path
from nodulesuite.imaging.formats.units import mm_per_unit
from nodulesuite.imaging.volume import Array, affine

HEADER_BYTES = 1 << 20
# NRRD's "key:=value" lines are free text, such as keys inherited from another format, and say nothing about the voxels.
NRRD_FIELD = re.compile(rb"(?m)^([A-Za-z ]+):(?!=)[ \t]*(.*?)[ \t\r]*$")
METAIMAGE_FIELD = re.compile(rb"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)[ \t\r]*$")
DATA_FILE = re.compile(rb"(?im)^(data ?file:(?!=) *|[ \t]*ElementDataFile[ \t]*= *)[^\r\n]*")


@dataclass(frozen=True)
class TextHeader:
    """The names in `fields` are in lower case and without spaces."""

    path: Path
    text: bytes
    fields: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> "TextHeader":
        with path.open("rb") as stream:
            start = stream.read(HEADER_BYTES)
        is_nrrd = start.startswith(b"NRRD")
        end = re.search(rb"\r?\n\r?\n" if is_nrrd else rb"ElementDataFile.*\n", start)
        text = start[: end.end()] if end else start
        found = (NRRD_FIELD if is_nrrd else METAIMAGE_FIELD).findall(text)
        fields = {
            name.decode().lower().replace(" ", ""): value.decode(errors="surrogateescape") for name, value in found
        }
        return cls(path, text, fields)

    @property
    def data_file(self) -> Path:
        """The file with the voxels: the header's own, unless they are detached."""
        name = self.fields.get("datafile") or self.fields.get("elementdatafile", "LOCAL")
        if name.upper() == "LOCAL":
            return self.path
        # A program on Windows writes the name in its own code page.
        for spelling in (name, name.encode(errors="surrogateescape").decode("cp1252", errors="replace")):
            if os.path.isfile(self.path.parent / spelling):
                return self.path.parent / spelling
        if name.startswith("LIST") or "%" in name:
            raise InputError(
                f"{self.path.name} spreads its voxels over many files. Save it as a single .nrrd or .nii.gz file."
            )
        return self.path.parent / name

    @property
    def states_orientation(self) -> bool:
        """Whether it names one of NRRD's anatomical spaces, or gives a MetaImage's directions."""
        if self.text.startswith(b"NRRD"):
            return self.fields.get("space", "").lower().startswith(("left-", "right-", "lps", "ras", "las"))
        return any(name in self.fields for name in ("transformmatrix", "rotation", "orientation"))

    @property
    def payload(self) -> Payload | None:
        """None for voxels that are stored as text, or after some lines of it."""
        encoding = self.fields.get("encoding", "raw").lower()
        is_binary = encoding in ("raw", "gz", "gzip") and self.fields.get("binarydata", "").lower() != "false"
        if not is_binary or self.fields.get("lineskip", "0") != "0":
            return None
        compressed = encoding != "raw" or self.fields.get("compresseddata", "").lower() in ("true", "t", "1")
        return Payload(self.data_file, len(self.text) if self.data_file == self.path else 0, compressed)

    @property
    def plain_byte_order(self) -> Literal["<", ">"] | None:
        """That of a payload which beyond doubt is just the voxels, each with all its layers. None for any other."""
        fields = {name: value.lower() for name, value in self.fields.items()}
        if not self.text.endswith(b"\n") or len(self.text) == HEADER_BYTES:
            return None
        if self.text.startswith(b"NRRD"):
            has_plain_axes = fields.get("dimension") == "3" or fields.get("kinds", "").startswith(("list ", "vector "))
            is_plain_data = has_plain_axes and "encoding" in fields and fields.get("byteskip", "0") == "0"
            return None if not is_plain_data else ">" if fields.get("endian") == "big" else "<"
        is_big_endian = fields.get("binarydatabyteordermsb", fields.get("elementbyteordermsb", "false"))
        # The size of MET_LONG differs between systems.
        is_plain_data = (
            fields.get("binarydata") == "true"
            and fields.get("compresseddata", "false") in ("true", "false")
            and is_big_endian in ("true", "false")
            and "elementdatafile" in fields
            and "headersize" not in fields
            and "long" not in fields.get("elementtype", "")
        )
        return None if not is_plain_data else ">" if is_big_endian == "true" else "<"

    def check_complete(self, needed_bytes: int) -> None:
        """Without a `payload`, that is left to ITK's own reader to judge."""
        if self.payload:
            found_bytes = self.payload.check_complete(needed_bytes)
            if self.fields.get("byteskip", "0") == "0":
                self.payload.check_no_excess(found_bytes, needed_bytes)
            self._check_compressed_size(self.payload)

    def _check_compressed_size(self, payload: Payload) -> None:
        """ITK inflates only as much of a MetaImage as its header states, and leaves the other voxels arbitrary."""
        if self.text.startswith(b"NRRD") or not payload.compressed:
            return
        stated = self.fields.get("compresseddatasize", "")
        stated_bytes = int(stated) if stated.isdecimal() else 0
        # Told no size, it takes the whole file, which is right for one that holds only the voxels.
        if not stated_bytes and not payload.offset:
            return
        if stated_bytes < payload.path.stat().st_size - payload.offset and not payload.ends_within(stated_bytes):
            raise InputError(
                f"The header of {self.path.name} does not give the true CompressedDataSize. Save it again, "
                "uncompressed or as a .nrrd or .nii.gz file."
            )

    def check_voxel_size(self) -> None:
        """ITK makes up 1 mm for a size that is not given."""
        names = ("spacedirections", "spacings", "elementspacing", "elementsize")
        entries = (re.findall(r"\(.*?\)|\S+", self.fields.get(name, "")) for name in names)
        if not any(sum(bool(re.search(r"\d", entry)) for entry in given) >= 3 for given in entries):
            raise InputError(
                f"The header of {self.path.name} gives no voxel spacing. Save it again with the scan's geometry."
            )

    def check_byte_order(self) -> None:
        """A MetaImage has two fields for it, and ITK follows one where they differ."""
        stated = {self.fields.get(name, "").lower() for name in ("binarydatabyteordermsb", "elementbyteordermsb")}
        if {"true", "false"} <= stated:
            raise InputError(f"The header of {self.path.name} gives both byte orders. Save it again.")

    def las_grid(self) -> Array | None:
        """The matrix to LPS of an NRRD file in the space LAS, in which ITK flips the wrong axis. None for any other."""
        if self.fields.get("space", "").lower() not in ("las", "left-anterior-superior"):
            return None
        text = self.fields.get("spacedirections", "") + self.fields.get("spaceorigin", "(0,0,0)")
        vectors = [[float(part) for part in vector.split(",")] for vector in re.findall(r"\((.*?)\)", text)]
        if np.shape(vectors) != (4, 3):
            return None
        return np.asarray(np.diag([1.0, -1.0, 1.0, 1.0]) @ affine(np.transpose(vectors[:3]), np.array(vectors[3])))

    def in_mm(self, ijk_to_lps: Array) -> Array:
        """The matrix that ITK read in the header's units, in millimetres."""
        of_space = re.findall(r'"(.*?)"', self.fields.get("spaceunits", ""))
        # Without a space, the voxel axes are the space's axes. An axis of layers has no unit.
        of_axes = [unit for unit in re.findall(r'"(.*?)"', self.fields.get("units", "")) if unit]
        if len(of_space) >= 3:
            units = of_space[:3]
        elif len(of_axes) >= 3:
            units = of_axes[:3]
        else:
            units = [self.fields.get("distanceunits", "")] * 3
        return np.asarray(np.diag([*(mm_per_unit(unit, self.path.name) for unit in units), 1.0]) @ ijk_to_lps)

    @contextmanager
    def path_for_itk(self) -> Iterator[str]:
        """Like `plain_path`, and ITK also finds detached voxels from there."""
        data_file = self.data_file
        if data_file == self.path:
            with plain_path(self.path) as name:
                yield name
        # ITK takes a name with a per cent sign for a pattern.
        elif is_plain(self.path) and is_plain(data_file) and "%" not in data_file.name:
            yield str(self.path)
        else:
            with plain_folder() as folder:
                link_or_copy(data_file, folder / "voxels")
                header = folder / plain_name(self.path)
                header.write_bytes(DATA_FILE.sub(rb"\1voxels", self.text))
                yield str(header)
