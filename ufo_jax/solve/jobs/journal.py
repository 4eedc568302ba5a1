"""The results file of a batch: a JSON line for each instance, added as it finishes, and read back to go on."""

import json
import os
import threading
from collections.abc import Iterable
from pathlib import Path

from ufo_jax.errors import InputError
from ufo_jax.formats.files import FileName, append_line, check_writable, is_replaceable, read_text, write_lines
from ufo_jax.solve.jobs.lines import Line, as_json

_OPENING = '{"model": '


class Journal:
    def __init__(self, path: FileName, inputs: Iterable[Path], names: set[str]) -> None:
        """Each of `names` stands for one instance alone, so its earlier lines are out of date once it has a new one."""
        check_writable(Path(path), inputs)
        if not is_replaceable(path):
            raise InputError(f"{path}: results must go to a file, as they are read back")
        self._path, self._names, self._added, self._lock = path, names, list[Line](), threading.Lock()
        text = read_text(path) if os.path.exists(path) else ""
        lines = _parsed(text, path)
        self.finished = {line["digest"]: line for line in lines if _is_finished(line)}
        if not text.endswith("\n"):
            write_lines(path, map(as_json, lines))

    def add(self, line: Line) -> None:
        with self._lock:
            append_line(self._path, as_json(line))
            self._added.append(line)

    def close(self) -> None:
        """Drops the lines that were redone. One that is finished gives way only to another such."""
        with self._lock:
            latest = {line["digest"]: line for line in self._added}
            named = {line["model"]: line for line in self._added if line["model"] in self._names}

            def stays(line: Line) -> bool:
                new = named.get(line["model"]) or latest.get(line["digest"], line)
                return new == line or (_is_finished(line) and not _is_finished(new))

            lines = _parsed(read_text(self._path), self._path) if self._added else []
            if len(kept := {as_json(line): None for line in lines if stays(line)}) < len(lines):
                write_lines(self._path, kept)


def _is_finished(line: Line) -> bool:
    return "error" not in line and line.get("stopped_by") != "interrupt"


def _parsed(whole: str, path: FileName) -> list[Line]:
    """A last line that a crash cut short is left out."""
    texts, lines = whole.split("\n"), list[Line]()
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
