"""Builds the wheel as maturin does, with the `howdah` command in it beside the module."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]

SCRIPTS = Path("python/build/data/scripts")


def _built_command() -> str:
    """HOWDAH_COMMAND names one that has been built already, such as for an older glibc."""
    if chosen := os.environ.get("HOWDAH_COMMAND"):
        return chosen
    cargo = [
        "cargo",
        "rustc",
        "--release",
        "--locked",
        "--bin",
        "howdah",
        "--message-format=json-render-diagnostics",
    ]
    printed = subprocess.run([*cargo, "--", "-Cstrip=symbols"], check=True, stdout=subprocess.PIPE)
    return str(
        next(filter(None, (json.loads(line).get("executable") for line in printed.stdout.splitlines())))
    )


@contextmanager
def _command_in_place() -> Iterator[None]:
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    command = Path(shutil.copy(_built_command(), SCRIPTS / "howdah"))
    try:
        yield
    finally:
        command.unlink()


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    with _command_in_place():
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
