"""Interpreter selection and .venv rebuilding, in a copy of the build files with a stub in place of pip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
VERSION = "{}.{}".format(*sys.version_info)

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not on PATH")


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def write_interpreter(path):
    """The real interpreter, through a wrapper that replaces pip and creates a .venv without it."""
    return write_script(
        path,
        f"""case "$*" in
        "-m pip "*) echo install >> pip.log; test ! -e fail-install ;;
        "-m venv .venv") mkdir -p .venv/bin && cp "$0" .venv/bin/python ;;
        "-I -c"*) test -n "$('{sys.executable}' "$@")" && echo "$0" ;;
        *) exec '{sys.executable}' "$@" ;;
        esac""",
    )


@pytest.fixture
def checkout(tmp_path):
    """PATH holds only basic tools and a failing shim for Python."""
    directory = tmp_path / "a checkout"
    shutil.copytree(ROOT / "envs", directory / "envs")
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, directory)
    (directory / ".python-version").write_text(VERSION + "\n")
    for name in ("python3", f"python{VERSION}"):
        write_script(tmp_path / "shims" / name, "echo 'pyenv: command not found' >&2; exit 127")
    for name in ("make", "bash", "cat", "cmp", "cp", "dirname", "mkdir", "rm"):
        (tmp_path / "shims" / name).symlink_to(shutil.which(name))
    return directory


def run_make_install(checkout, *arguments):
    home = checkout.parent
    environment = {"HOME": str(home), "PATH": f"{home}/shims:{home}/bin"}
    command = ["make", "--silent", "install", *arguments]
    return subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)


def count_installs(checkout):
    return len((checkout / "pip.log").read_text().split())


@pytest.mark.parametrize(
    "path", [f"bin/python{VERSION}", "bin/python3", f".pyenv/versions/{VERSION}.1/bin/python3"]
)
def test_make_install_behind_failing_shim_finds_interpreter(checkout, path):
    interpreter = write_interpreter(checkout.parent / path)
    assert str(interpreter) in run_make_install(checkout).stdout
    assert run_make_install(checkout).returncode == 0
    assert count_installs(checkout) == 1


@pytest.mark.parametrize("change", ["older interpreter", "removed interpreter", "moved checkout"])
def test_make_install_stale_venv_is_rebuilt(checkout, change):
    write_interpreter(checkout.parent / "bin/python3")
    run_make_install(checkout)
    (checkout / ".venv/old-package").touch()
    if change == "older interpreter":
        write_script(checkout / ".venv/bin/python", 'echo "3.11 $PWD"')
    elif change == "removed interpreter":
        (checkout / ".venv/bin/python").unlink()
    else:
        checkout = checkout.rename(checkout.with_name("moved"))
    assert run_make_install(checkout).returncode == 0
    assert not (checkout / ".venv/old-package").exists()
    assert count_installs(checkout) == 2


def test_make_install_failed_update_is_repeated_in_same_venv(checkout):
    write_interpreter(checkout.parent / "bin/python3")
    run_make_install(checkout)
    os.utime(checkout / ".venv/installed", (0, 0))
    (checkout / ".venv/user-package").touch()
    (checkout / "fail-install").touch()
    assert run_make_install(checkout).returncode != 0
    (checkout / "fail-install").unlink()
    assert run_make_install(checkout).returncode == 0
    assert count_installs(checkout) == 3
    assert (checkout / ".venv/user-package").exists()


def test_make_install_without_interpreter_installs_it_with_uv(checkout):
    interpreter = write_interpreter(checkout.parent / "managed/python")
    write_script(
        checkout.parent / "bin/uv",
        f"if [ $2 = install ]; then : > downloaded; else test -e downloaded && echo '{interpreter}'; fi",
    )
    assert str(interpreter) in run_make_install(checkout).stdout
    assert count_installs(checkout) == 1


@pytest.mark.parametrize(
    ("arguments", "expected"), [([], "install uv"), (["PYTHON=absent"], "PYTHON=absent")]
)
def test_make_install_without_interpreter_prints_one_line_and_keeps_venv(checkout, arguments, expected):
    (checkout / ".venv").mkdir()
    process = run_make_install(checkout, *arguments)
    (message,) = [line for line in process.stderr.splitlines() if not line.startswith("make:")]
    assert expected in message and VERSION in message
    assert process.returncode != 0
    assert (checkout / ".venv").is_dir()
