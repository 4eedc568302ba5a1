import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from ufo_jax.cli.main import commands

os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # pytest already fills the cores, so a test that wants threads asks for them
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(scope="session")
def shared():
    """The folder of real instances, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "instances").is_dir():
        pytest.skip("no ../shared folder")
    return folder


@pytest.fixture
def run_ufo(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(commands, [str(word) for word in words], catch_exceptions=False)
