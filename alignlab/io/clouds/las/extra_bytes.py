"""The fields that a LAS file adds to its points, as its extra bytes record describes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The three slots are for the arrays of two or three values that early revisions of LAS 1.4 allowed.
_DESCRIPTOR = np.dtype(
    [
        ("reserved", "V2"),
        ("data_type", "u1"),
        ("options", "u1"),
        ("name", "S32"),
        ("unused", "V4"),
        *((name, "<u8", 3) for name in ("no_data", "min", "max")),
        *((name, "<f8", 3) for name in ("scale", "offset")),
        ("description", "S32"),
    ]
)
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
_UNDOCUMENTED = 0
_HAS_NO_DATA, _HAS_RANGE, _HAS_SCALE, _HAS_OFFSET = 0b1, 0b110, 0b1000, 0b10000
MAX_RECORD_BYTES = 2**16 - 1
LONGEST_NAME = _DESCRIPTOR["name"].itemsize


@dataclass(frozen=True)
class ExtraField:
    """One number of each point, `start` bytes into its extra bytes, and one slot of one descriptor."""

    name: str
    dtype: np.dtype[Any]
    start: int
    descriptor: int | None = None
    slot: int = 0
    scale: float = 1
    offset: float = 0
    no_data: Any = None

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def stored(self, extra_bytes: NDArray[np.uint8]) -> NDArray[Any]:
        """A view of this field in the points' extra bytes, which have shape (n, bytes)."""
        return extra_bytes[:, self.start : self.start + self.dtype.itemsize].view(self.dtype)[:, 0]

    def is_missing(self, stored: NDArray[Any]) -> NDArray[np.bool_]:
        return np.zeros(len(stored), bool) if self.no_data is None else stored == self.no_data

    def decode(self, stored: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(invalid="ignore", over="ignore"):
            return stored.astype(np.float64) * self.scale + self.offset if self.is_scaled else stored

    def encode(self, values: NDArray[Any]) -> NDArray[Any] | None:
        """What to store for the values, with `no_data` for NaN; None if the field's type cannot hold them."""
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            numbers = (values - self.offset) / self.scale if self.is_scaled else values
            if numbers.dtype.kind == "f" and self.no_data is not None:
                numbers = np.where(np.isnan(numbers), self.no_data, numbers)
            if self.dtype.kind == "f":
                return numbers.astype(self.dtype)
            numbers = numbers.round() if numbers.dtype.kind == "f" else numbers
            stored = numbers.astype(self.dtype)
        return stored if (stored == numbers).all() else None


def describe(name: str, dtype: np.dtype[Any]) -> bytes:
    """The descriptor of a new field."""
    descriptor = np.zeros((), _DESCRIPTOR)
    descriptor["name"], descriptor["data_type"] = name.encode(), _TYPES.index(dtype.str[1:]) + 1
    return descriptor.tobytes()


def described(record: bytes, size: int) -> bytes:
    """A record that describes all `size` extra bytes. One that does not fit them is void, as the specification says."""
    is_valid = len(record) % _DESCRIPTOR.itemsize == 0
    is_valid = is_valid and all(np.frombuffer(record, _DESCRIPTOR)["data_type"] <= 3 * len(_TYPES))
    if not is_valid or _size_of(extra_fields(record)) > size:
        record = b""
    rest = size - _size_of(extra_fields(record))
    # For bytes of unknown meaning, `options` is their number.
    undocumented = np.zeros(-(-rest // 255), _DESCRIPTOR)
    undocumented["options"] = np.minimum(255, rest - 255 * np.arange(len(undocumented)))
    undocumented["name"] = [f"ExtraBytes{number or ''}" for number in range(len(undocumented))]
    return record + undocumented.tobytes()


def extra_fields(record: bytes) -> list[ExtraField]:
    fields: list[ExtraField] = []
    for number, descriptor in enumerate(np.frombuffer(record, _DESCRIPTOR)):
        name, options = descriptor["name"].partition(b"\0")[0].decode(errors="replace"), descriptor["options"]
        if descriptor["data_type"] == _UNDOCUMENTED:
            for slot in range(options):
                fields.append(ExtraField(_slot_name(name, slot, options), np.dtype("u1"), _size_of(fields)))
            continue
        last_slot, type_number = divmod(int(descriptor["data_type"]) - 1, len(_TYPES))
        dtype = np.dtype("<" + _TYPES[type_number])
        with np.errstate(over="ignore", invalid="ignore"):
            no_data = _widened(descriptor["no_data"], dtype).astype(dtype)
        for slot in range(last_slot + 1):
            extra = ExtraField(
                _slot_name(name, slot, last_slot + 1),
                dtype,
                _size_of(fields),
                number,
                slot,
                scale=float(descriptor["scale"][slot]) if options & _HAS_SCALE else 1,
                offset=float(descriptor["offset"][slot]) if options & _HAS_OFFSET else 0,
                no_data=no_data[slot] if options & _HAS_NO_DATA else None,
            )
            fields.append(extra)
    return fields


def _size_of(fields: list[ExtraField]) -> int:
    return fields[-1].start + fields[-1].dtype.itemsize if fields else 0


def with_ranges(record: bytes, extra_bytes: NDArray[np.uint8]) -> bytes:
    """The record with each field's true minimum and maximum: unscaled, and not counting `no_data`."""
    descriptors = np.frombuffer(record, _DESCRIPTOR).copy()
    ranges: dict[int, list[tuple[ExtraField, NDArray[Any]]]] = {}
    for extra in extra_fields(record):
        if extra.descriptor is not None:
            stored = extra.stored(extra_bytes)
            stored = stored[np.isfinite(stored) & ~extra.is_missing(stored)]
            extremes = np.array([stored.min(), stored.max()] if len(stored) else [], extra.dtype)
            ranges.setdefault(extra.descriptor, []).append((extra, extremes))
    for number, slots in ranges.items():
        descriptors["min"][number] = descriptors["max"][number] = 0
        descriptors["options"][number] &= 0xFF ^ _HAS_RANGE
        if all(len(extremes) for _, extremes in slots):
            descriptors["options"][number] |= _HAS_RANGE
            for extra, extremes in slots:
                for name, extreme in zip(("min", "max"), extremes, strict=True):
                    _widened(descriptors[name][number], extra.dtype)[extra.slot] = extreme
    return descriptors.tobytes()


def _widened(slots: NDArray[np.uint64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A descriptor holds a field's special values in the 8-byte type of the same kind."""
    return slots.view(f"<{dtype.kind}8")


def _slot_name(name: str, slot: int, slots: int) -> str:
    return f"{name}__{slot:04d}" if slots > 1 else name
