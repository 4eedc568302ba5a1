"""What only a fresh process can show."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

import ufo_jax as ufo
from ufo_jax import compiled

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-c", "from ufo_jax.cli.main import main; main()"]


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_help_loads_nothing_heavy():
    code = "import sys, ufo_jax.cli.main; print([m for m in ('numpy', 'numba', 'jax', 'rich') if m in sys.modules])"
    assert python(code).stdout.strip() == "[]"


def test_solving_changes_no_global_setting_and_compiles_little():
    done = python("""
import logging, jax, numba, ufo_jax as ufo
settings = lambda: (dict(jax.config.values), numba.config.CACHE_DIR, logging.root.level, logging.root.handlers[:])
before, compilations = settings(), []
jax.monitoring.register_event_duration_secs_listener(lambda name, *a, **k: compilations.append(name))
for size in (3, 5, 8, 12, 16):
    for name in ("ising_grid", "bayes_grid", "noisy_or", "pedigree", "random_wcsp"):
        ufo.mpe(getattr(ufo.generators, name)(size))
assert settings() == before
print(compilations.count("/jax/core/compile/backend_compile_duration"))
""")
    assert 0 < int(done.stdout) <= 6


def test_the_kernels_also_run_as_plain_python():
    python(
        """
import numpy, ufo_jax as ufo
from tests.brute import assert_solved, random_case
from ufo_jax.search import memory
memory._first_slot = lambda m, key, tag: hash((int(key), int(tag))) % len(m.entries)
for seed in range(8):
    for task in ("mpe", "mmap"):
        case = random_case(seed, 8)
        assert_solved(case, task, case.solve(task, algorithm=ufo.AOBB(1)))
""",
        NUMBA_DISABLE_JIT="1",
    )


def test_it_runs_with_no_writable_cache(tmp_path):
    (tmp_path / "a.query").write_text("1 7")
    code = f"import ufo_jax; print(ufo_jax.read_query({str(tmp_path / 'a.query')!r}))"
    done = python(code, UFO_JAX_CACHE=str(tmp_path / "a.query" / "cache"))
    assert done.stdout.strip() == "[7]"
    assert "Compiling kernels" in done.stderr


def test_an_edit_to_an_imported_module_changes_the_cache_key(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "_PACKAGE", tmp_path)
    (tmp_path / "caller.py").write_text("from ufo_jax.middle import f")
    (tmp_path / "middle.py").write_text("from ufo_jax.callee import f")
    keys = set()
    for text in ("f = 1", "f = 2"):
        (tmp_path / "callee.py").write_text(text)
        compiled.source_digest.cache_clear()
        keys.add(compiled.source_digest(tmp_path / "caller.py"))
    assert len(keys) == 2


def test_hot_code_counts_no_references():
    from ufo_jax.ragged import from_rows, span

    span.compile((compiled.numba.typeof(from_rows([[1]])), compiled.numba.int64))
    assert not any("call void @NRT_incref" in code for code in span.inspect_llvm().values())
    assert not span.overloads[span.signatures[-1]].target_context.enable_nrt


def test_ctrl_c_prints_the_best_so_far(tmp_path):
    ufo.write_uai(ufo.generators.ising_grid(60, coupling=10), tmp_path / "hard.uai")
    words = ["solve", str(tmp_path / "hard.uai"), "--json", "--time-limit", "60"]
    with subprocess.Popen(COMMAND + words, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "<= log10 <=" in line)
        run.send_signal(signal.SIGINT)
        (line,) = run.communicate()[0].splitlines()
    assert '"stopped_by": "interrupt"' in line
    assert '"assignment": {' in line


def test_ctrl_c_stops_a_whole_batch_and_its_workers(tmp_path):
    ufo.write_uai(ufo.generators.ising_grid(3), tmp_path / "easy.uai")
    ufo.write_uai(ufo.generators.ising_grid(60, coupling=10), tmp_path / "hard.uai")
    words = ["solve", "easy.uai", "hard.uai", "hard.uai", "--json", "--threads", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    with subprocess.Popen(COMMAND + words, cwd=tmp_path, text=True, **pipes) as run:
        assert '"optimal"' in run.stdout.readline()
        children = psutil.Process(run.pid).children(recursive=True)
        time.sleep(1)
        run.send_signal(signal.SIGINT)
        lines = run.communicate()[0].splitlines()
    assert run.returncode == 1
    assert len(lines) <= 1 and all('"stopped_by": "interrupt"' in line for line in lines)
    assert children
    for child in children:
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.time() < child.create_time() + 300
                time.sleep(0.05)
