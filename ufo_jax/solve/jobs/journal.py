"""The results file of a batch: a JSON line for each instance, added as it finishes, and read back to go on."""

import json
from collections.abc import Iterable
from pathlib import Path

from ufo_jax.errors import InputError
from ufo_jax.formats.files import FileName, append_line, check_writable, is_replaceable, read_text, write_lines
from ufo_jax.solve.jobs.lines import Line, as_json

_OPENING = '{"model": '


class Journal:
    def __init__(self, path: FileName, inputs: Iterable[Path]) -> None:
        check_writable(Path(path), filter(Path.exists, inputs))
        if not is_replaceable(path):
            raise InputError(f"{path}: results must go to a file, as they are read back")
        self._path, self._old, self._new = path, _read(path) if Path(path).exists() else [], list[Line]()
        self._finished = {line["digest"]: line for line in self._old if _is_finished(line)}
        self._wanted: set[str] = set()
        write_lines(path, map(as_json, self._old))

    def finished(self, digest: str) -> Line | None:
        self._wanted.add(digest)
        return self._finished.get(digest)

    def add(self, line: Line) -> None:
        append_line(self._path, as_json(line))
        self._new.append(line)

    def close(self) -> None:
        """Drops the lines that were redone. One that is finished gives way only to another such."""
        tried, redone = ({line["model"] for line in lines} for lines in (self._new, filter(_is_finished, self._new)))

        def stays(line: Line) -> bool:
            if not _is_finished(line):
                return line["model"] not in tried
            return line["digest"] in self._wanted or line["model"] not in redone

        if not all(map(stays, self._old)):
            write_lines(self._path, map(as_json, [*filter(stays, self._old), *self._new]))


def _is_finished(line: Line) -> bool:
    return "error" not in line and line.get("stopped_by") != "interrupt"


def _read(path: FileName) -> list[Line]:
    """A last line that a crash cut short is left out."""
    texts, lines = read_text(path).split("\n"), list[Line]()
    for number, text in enumerate(texts, 1):
        try:
            line = json.loads(text)
        except (ValueError, RecursionError):
            if not text.strip() or (number == len(texts) and _OPENING.startswith(text[: len(_OPENING)])):
                continue
            line = None
        if not isinstance(line, dict) or not all(isinstance(line.get(key), str) for key in ("model", "digest")):
            raise InputError(f"{path}, line {number}: is not a line of a results file, so the file is left as it is")
        lines.append(line)
    return lines
