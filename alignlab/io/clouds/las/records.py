"""The variable-length records of a LAS file, byte for byte.

laspy parses the records that it knows and writes them anew, which fails on descriptions that are not ASCII, garbles
class names and loses the extra bytes' `no_data`. It also trusts the header's count of records.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from alignlab.io.clouds.crs import KEY_DIRECTORY, CoordinateSystem
from alignlab.io.clouds.limits import damaged

# A record is known by its user's name and its number.
EXTRA_BYTES, WAVEFORMS, LASZIP = (b"LASF_Spec", 4), (b"LASF_Spec", 65535), (b"laszip encoded", 22204)
_PROJECTION = b"LASF_Projection"
_WKT, _GEOTIFF = 2112, (KEY_DIRECTORY, KEY_DIRECTORY + 1, KEY_DIRECTORY + 2)
# Indexes and tile bounds say where the points were, and libLAS keeps its own copy of the coordinate system.
_OUTDATED = (LASZIP, (b"LAStools", 10), (b"LAStools", 30), (b"liblas", _WKT))
_OUTDATED_USERS = (b"copc", _PROJECTION)
_HEADERS = {False: struct.Struct("<2x16sHH32s"), True: struct.Struct("<2x16sHQ32s")}


@dataclass(frozen=True)
class Record:
    """`is_extended` records follow the points, and may be of any length."""

    user: bytes
    number: int
    data: bytes
    description: bytes = b""
    is_extended: bool = False

    @property
    def key(self) -> tuple[bytes, int]:
        return self.user, self.number

    @property
    def survives_a_move(self) -> bool:
        return self.key not in _OUTDATED and self.user not in _OUTDATED_USERS

    def __bytes__(self) -> bytes:
        return _HEADERS[self.is_extended].pack(self.user, self.number, len(self.data), self.description) + self.data


def read_records(file: BinaryIO, start: int, end: int, count: int, *, extended: bool) -> list[Record]:
    """`count` records, which lie between two places in the file."""
    header = _HEADERS[extended]
    if count * header.size > max(0, end - start):
        raise damaged()
    records = []
    for _ in range(count):
        file.seek(min(start, end))
        user, number, length, description = header.unpack(file.read(header.size).ljust(header.size))
        start += header.size + length
        if start > end:
            if extended:
                raise damaged()
            break  # Some writers count too many records before the points, which are whole all the same.
        records.append(Record(user.partition(b"\0")[0], number, file.read(length), description, extended))
    return records


def data_of(records: Iterable[Record], key: tuple[bytes, int]) -> bytes:
    return next((record.data for record in records if record.key == key), b"")


def stated_crs(records: list[Record], *, prefer_wkt: bool) -> CoordinateSystem | None:
    wkt = data_of(records, (_PROJECTION, _WKT)).partition(b"\0")[0].decode(errors="surrogateescape").strip()
    geotiff = {tag: data for tag in _GEOTIFF if (data := data_of(records, (_PROJECTION, tag)))}
    if wkt and (prefer_wkt or KEY_DIRECTORY not in geotiff):
        return CoordinateSystem(wkt)
    return CoordinateSystem(geotiff=geotiff) if KEY_DIRECTORY in geotiff else None


def wkt_record(wkt: str) -> Record:
    data = wkt.encode(errors="surrogateescape") + b"\0"
    return Record(_PROJECTION, _WKT, data, b"OGC coordinate system WKT", is_extended=len(data) >= 2**16)


def geotiff_records(crs: CoordinateSystem) -> list[Record]:
    return [Record(_PROJECTION, tag, data, b"GeoTIFF") for tag, data in crs.geotiff.items()]
