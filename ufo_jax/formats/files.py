"""Files as bytes: compression, names, and replacing a file without ever leaving half of one."""

import codecs
import io
import lzma
import os
import secrets
import zlib
from collections.abc import Iterable
from pathlib import Path

from xopen import xopen

from ufo_jax.errors import InputError

FileName = str | os.PathLike[str]

COMPRESSED = (".gz", ".xz", ".bz2")
MAX_BYTES = 2**32  # of one file, after decompression


def read_bytes(path: FileName) -> bytearray:
    data = bytearray()
    try:
        with xopen(path, "rb", threads=0) as file:
            while len(data) <= MAX_BYTES and (block := file.read(2**20)):
                data += block
    except (OSError, EOFError, ImportError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {_cause(error)}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: holds more than the limit of {MAX_BYTES:,} bytes")
    if data.startswith(codecs.BOM_UTF8):
        del data[: len(codecs.BOM_UTF8)]
    return data


def read_text(path: FileName) -> str:
    """With every kind of line end as a line feed."""
    try:
        return io.StringIO(read_bytes(path).decode(), newline=None).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: is not UTF-8 text; save it as UTF-8") from None


def write_lines(path: FileName, lines: Iterable[str]) -> None:
    """Writes beside the target and renames. A device or a pipe, which cannot be replaced, is written to."""
    in_place = not is_replaceable(path)
    target = Path(path) if in_place else Path(path).resolve()
    draft = target if in_place else target.with_name(f".{secrets.token_hex(4)}{Path(path).suffix}")
    try:
        with xopen(draft, "wt", threads=0, encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {_cause(error)}") from None
    finally:
        if not in_place and draft.exists():
            draft.unlink()


def append_line(path: FileName, line: str) -> None:
    try:
        with xopen(path, "at", threads=0, encoding="utf-8") as file:
            file.write(f"{line}\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {_cause(error)}") from None


def is_replaceable(path: FileName) -> bool:
    return os.path.isfile(path) or not os.path.exists(path)


def check_writable(path: Path, inputs: Iterable[Path]) -> None:
    """Refuses, before any work is done, an output that would be lost or would destroy an input."""
    if os.path.exists(path) and any(os.path.exists(file) and path.samefile(file) for file in inputs):
        raise InputError(f"{path}: is an input, and will not be overwritten")
    device = not is_replaceable(path)
    if os.path.isdir(path) or not os.access(path if device else path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: cannot be written: it is a folder, or its folder is missing or read-only")


def uncompressed_name(path: FileName) -> Path:
    name = Path(path)
    return name.with_suffix("") if name.suffix.lower() in COMPRESSED else name


def format_suffix(path: FileName) -> str:
    return uncompressed_name(path).suffix.lower()


def companion(model: FileName, suffix: str) -> Path | None:
    """The file, such as X.uai.evid, that stands beside X.uai or X.uai.gz."""
    names = (Path(f"{uncompressed_name(model)}{suffix}{packing}") for packing in ("", *COMPRESSED))
    return next((name for name in names if os.path.isfile(name)), None)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
