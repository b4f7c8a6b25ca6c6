import os
import signal
import subprocess
import sys
import textwrap

import pytest

import howdah

# A shell starts a background command with Ctrl-C ignored, and the tests' own children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test has its own working folder, home and scratch, and must leave nothing in the scratch."""
    for name in "work", "home", "scratch", "conf":
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOWDAH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path / "conf"))
    setting = f"<property><name>hadoop.tmp.dir</name><value>{tmp_path}/scratch</value></property>"
    (tmp_path / "conf/core-site.xml").write_text(f"<configuration>{setting}</configuration>")
    with howdah.configure(conf={"howdah.threads": 2}):
        yield tmp_path / "work"
    assert [name for _, _, names in os.walk(tmp_path / "scratch") for name in names] == []


@pytest.fixture
def script(folder):
    """Runs a program, and gives what it printed."""

    def run(source, *arguments, status=0):
        (folder / "job.py").write_text("import howdah\n" + textwrap.dedent(source))
        ran = subprocess.run(
            [sys.executable, "-B", "job.py", *arguments], capture_output=True, text=True, check=False
        )
        assert ran.returncode == status, ran.stderr
        return ran.stderr if status else ran.stdout

    return run
