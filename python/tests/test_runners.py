"""The same program on every runner. Slurm's and YARN's suites choose theirs with -m."""

import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import corpus_example
import psutil
import pytest
from test_places import SLEEPING_JOB, is_gone, wait_for, workers

import howdah

COMMAND = Path(sys.executable).with_name("howdah")
PROGRAM = """
import sys, helper
from operator import add
runner, place, *conf = sys.argv[1:]
howdah.configure(runner, {"mapreduce.job.reduces": 1, "mapreduce.job.maps": 1, **dict(own.split("=") for own in conf)})
seen = howdah.counter("seen")
words = howdah.read_text(f"{place}/in").flat_map(helper.words).map(lambda word: seen.add() or (word, 1))
counts = words.reduce_by_key(add).cache()
counts.write_jsonl(f"{place}/out")
print(sorted(counts.join(howdah.from_items([("BE", "verb")])).collect()), seen.value)
try:
    howdah.read_text(f"{place}/in").map(helper.refuse).count()
except helper.Refused as error:
    print(error, "line 1" in str(error.__cause__))
"""
HELPER = """
class Refused(Exception):
    pass
def words(line):
    import late
    return late.louder(line).split()
def refuse(line):
    raise Refused(line)
"""


def check_program(script, runner, place, *conf):
    Path("helper.py").write_text(HELPER)
    Path("late.py").write_text("louder = str.upper")
    Path("text").write_text("to be or not to be\n")
    subprocess.run([COMMAND, "fs", "-mkdir", "-p", place], check=True)
    subprocess.run([COMMAND, "fs", "-put", "text", f"{place}/in"], check=True)
    assert script(PROGRAM, runner, place, *conf) == "[('BE', (2, 'verb'))] 6\nto be or not to be True\n"
    if runner != "yarn":
        choice = ["-jt", runner] if ":" in runner else ["-D", f"mapreduce.framework.name={runner}"]
        profile = json.loads(subprocess.check_output([COMMAND, "job", *choice, "-profile", "last", "--json"]))
        assert [(step["state"], len(step["jobs"])) for step in profile["steps"]] == [("failed", 1)]
    with howdah.configure("local"):
        assert sorted(howdah.read_jsonl(f"{place}/out")) == [["BE", 2], ["NOT", 1], ["OR", 1], ["TO", 2]]
    assert ".howdah-python" not in subprocess.check_output([COMMAND, "fs", "-ls", place, "."], text=True)


def check_interrupt(runner):
    source = (
        f"{SLEEPING_JOB}howdah.configure({runner!r})\ntry: sleeping.count()\nexcept KeyboardInterrupt: pass"
    )
    client = psutil.Popen([sys.executable, "-c", source])
    wait_for(workers)
    client.send_signal(2)
    assert client.wait(120) == 0
    wait_for(lambda: all(map(is_gone, workers())))
    assert [name for name in os.listdir() if name.startswith(".howdah-python")] == []


def test_on_a_tracker(script, folder):
    tracker = subprocess.Popen(
        [COMMAND, "tracker", "--listen", f"unix://{folder}/socket", "--web", "127.0.0.1:0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        address = next(found[1] for line in tracker.stdout if (found := re.search(r"-jt (\S+)", line)))
        check_program(script, address, str(folder / "data"))
        check_interrupt(address)
    finally:
        tracker.terminate()
        tracker.wait()


@pytest.mark.slurm
def test_on_slurm(script, folder):
    check_program(script, "slurm", str(folder / "data"))
    check_interrupt("slurm")


@pytest.mark.slurm
def test_the_example_on_slurm():
    corpus_example.check("slurm")


@pytest.mark.yarn
def test_on_yarn_over_hdfs(script):
    conf = Path(os.environ["HOWDAH_TEST_YARN"], "conf")
    for name in "core-site.xml", "hdfs-site.xml", "mapred-site.xml", "yarn-site.xml":
        shutil.copy(conf / name, os.environ["HADOOP_CONF_DIR"])
    shutil.copy(conf / "ha.xml", Path(os.environ["HADOOP_CONF_DIR"], "hadoop-site.xml"))
    subprocess.run([COMMAND, "fs", "-mkdir", "-p", "."], check=True)
    check_program(script, "yarn", f"/python-{uuid.uuid4()}")
