"""The programs that Howdah is timed against: how each is installed, tuned and started."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .workspace import CORES, PROGRAMS, REPOSITORY, Command, Workspace, call, shell_words

DASK_VERSION = "2026.11.0"
ORJSON_VERSION = "3.13.0"
DUCKDB_VERSION = "2.0.1"
POLARS_VERSION = "2.2.0"
SPARK_VERSION = "4.3.0"
GNU_SORT: Command = ["sort", f"--parallel={CORES}", "-S", "4G"]


@dataclass(frozen=True)
class Peer:
    name: str
    install: Callable[[Workspace], str]
    """Makes the peer ready to run and returns its version."""
    most_runs: int = sys.maxsize


def _install_python(package: str, version: str, workspace: Workspace, more: Sequence[str] = ()) -> str:
    venv = workspace.data / package
    if not (venv / "bin/pip").exists():
        call(sys.executable, "-m", "venv", venv)
    pip: Command = [venv / "bin/pip", "--quiet", "--disable-pip-version-check"]
    call(*pip, "install", f"{package}=={version}", *more)
    return f"{package} {version}"


def duckdb(workspace: Workspace, job: str, file: Path) -> Command:
    python = workspace.data / "duckdb/bin/python"
    return [python, PROGRAMS / "duckdb_job.py", job, str(CORES), file, workspace.output]


def spark(workspace: Workspace, job: str, file: Path) -> Command:
    python: Command = ["env", "SPARK_LOCAL_IP=127.0.0.1", workspace.data / "pyspark/bin/python"]
    return [*python, PROGRAMS / "spark_job.py", job, str(CORES), file, workspace.output]


def _install_hadoop(workspace: Workspace) -> str:
    home = workspace.data / "hadoop"
    call(REPOSITORY / "tests/services/hadoop", "jars", home)
    call("javac", "-cp", home / "lib/*", "-d", workspace.scratch, PROGRAMS / "HadoopJob.java")
    hadoop_version = call(home / "bin/hadoop-java", "org.apache.hadoop.util.VersionInfo")
    return f"{_first_line(hadoop_version)} on {_first_line(call('java', '--version'))}"


def hadoop(workspace: Workspace, job: str, file: Path) -> Command:
    settings = {
        "fs.defaultFS": "file:///",
        "mapreduce.framework.name": "local",
        "hadoop.tmp.dir": workspace.scratch / "hadoop",
        "mapreduce.jobtracker.staging.root.dir": workspace.scratch / "hadoop/staging",
        "mapreduce.local.map.tasks.maximum": CORES,
        "mapreduce.task.io.sort.mb": 512,
        "mapreduce.input.fileinputformat.split.minsize": 128 << 20,
        "io.file.buffer.size": 128 << 10,
        "mapreduce.client.completion.pollinterval": 100,
        "mapreduce.client.progressmonitor.pollinterval": 100,
    }
    return [
        *("env", f"HADOOP_CLASSPATH={workspace.scratch}"),
        workspace.data / "hadoop/bin/hadoop-java",
        # Each concurrent map has a sort buffer of its own.
        *(f"-Xmx{max(6, CORES)}g", "-XX:+UseParallelGC", "HadoopJob"),
        *(f"-D{key}={value}" for key, value in settings.items()),
        *(job, file, workspace.output),
    ]


def _shell_versions(_: Workspace) -> str:
    return ", ".join(_first_line(call(tool, "--version")) for tool in ("sort", "gzip"))


def pipeline(workspace: Workspace, *stages: Command) -> Command:
    script = " | ".join(map(shell_words, stages))
    return ["bash", "-o", "pipefail", "-c", f"{script} > {shell_words([workspace.output])}"]


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


DUCKDB = Peer("duckdb", partial(_install_python, "duckdb", DUCKDB_VERSION))
HADOOP = Peer("hadoop", _install_hadoop, most_runs=1)
POLARS = Peer("polars", partial(_install_python, "polars", POLARS_VERSION))
SHELL = Peer("shell", _shell_versions)
SPARK = Peer("spark", partial(_install_python, "pyspark", SPARK_VERSION, more=["orjson"]), most_runs=1)
BY_HAND = Peer("by-hand", partial(_install_python, "orjson", ORJSON_VERSION))
DASK = Peer("dask", partial(_install_python, "dask", DASK_VERSION, more=["orjson"]), most_runs=1)
PEERS = [BY_HAND, DASK, DUCKDB, HADOOP, POLARS, SHELL, SPARK]
