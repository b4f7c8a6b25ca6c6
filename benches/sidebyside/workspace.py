"""Where the benchmark finds its inputs and programs, and where runs may write."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAMS = REPOSITORY / "benches" / "programs"
CORES = len(os.sched_getaffinity(0))

Command = list[str | Path]


class Failure(Exception):
    """A command failed or gave a wrong result, so there is no figure to report."""


@dataclass(frozen=True)
class Workspace:
    data: Path
    scratch: Path
    howdah: Path
    home: str = "home"

    @property
    def output(self) -> Path:
        """The file, or folder of parts, that every timed command writes."""
        return self.scratch / "output"

    def environment(self) -> dict[str, str]:
        """The caller's environment, less what would send a job elsewhere or change its settings."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("HADOOP_", "HOWDAH_"))
        }
        return inherited | {
            "HOWDAH_HOME": str(self.scratch / self.home),
            "TMPDIR": str(self.scratch),
            "LC_ALL": "C",
        }


def shell_words(command: Command) -> str:
    return shlex.join(map(str, command))


def call(*command: str | Path) -> str:
    """Runs an untimed step in the repository and returns what it printed."""
    try:
        return subprocess.check_output(command, cwd=REPOSITORY, text=True).strip()
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failure(f"{command[0]}: {error}") from error


def files_under(folder: Path) -> list[Path]:
    """In the byte order of their paths, which is how make-data joins them."""
    return sorted((path for path in folder.rglob("*") if path.is_file()), key=os.fsencode)
