"""Jobs in two pods of a real one-node Kubernetes, with MinIO as their only storage."""

import json
import re
import shlex
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .agreement import with_trailing_tab
from .measure import Sample, measure
from .object_store import SERVICE as STORES
from .object_store import site_file
from .peers import SHELL
from .rounds import Contender, Row
from .targets import TimeAtMost, Verdict, median_wall
from .workspace import REPOSITORY, Command, Workspace, call, shell_words

SERVICE = REPOSITORY / "tests/services/kubernetes"
NODE = "10.88.0.1"
IMAGE = "local/howdah:1"
INPUT, OUTPUT = "s3a://howdah/input", "s3a://howdah/output"
IN_PODS = ["-Dmapreduce.framework.name=kubernetes", f"-Dhowdah.kubernetes.image={IMAGE}"]
TWO_PODS = [*IN_PODS, "-Dhowdah.kubernetes.workers=2", "-Dhowdah.kubernetes.memory=8g"]


def _has_worker() -> bool:
    for words in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if words.read_bytes().startswith(b"howdah\0--order\0"):
                return True
    return False


@dataclass(frozen=True)
class Cluster:
    space: Workspace
    folder: str
    leaves_out_start: bool = False
    """Whether the time from the Job's acceptance to its first worker's start is taken off."""

    @property
    def on_node(self) -> Command:
        return [SERVICE, "in", self.space.data / "kubernetes"]

    def howdah(self, *words: str) -> Command:
        return [self.space.howdah, words[0], "-conf", self.space.scratch / "minio-site.xml", *words[1:]]

    @contextmanager
    def running(self) -> Iterator[None]:
        home, minio = self.space.data / "kubernetes", self.space.data / "minio"
        # The node has no network, so MinIO is fetched first.
        call(STORES, "start", minio, "minio")
        call(STORES, "stop", minio, "minio")
        try:
            call(SERVICE, "start", home)
            call(SERVICE, "image", home, IMAGE, self.space.howdah)
            variables = f"MINIO_HOST={NODE}", "MINIO_PROMETHEUS_AUTH_TYPE=public"
            site_file(self.space, call(*self.on_node, "env", *variables, STORES, "start", minio, "minio"))
            call(*self.on_node, *self.howdah("fs", "-put", str(self.space.data / self.folder), INPUT))
            yield
        finally:
            call(SERVICE, "stop", home)
            (minio / "minio.pid").unlink(missing_ok=True)
            shutil.rmtree(minio / "data", ignore_errors=True)

    def requests(self) -> int:
        metrics = call(*self.on_node, "curl", "-sf", f"http://{NODE}:19000/minio/metrics/v3/api/requests")
        return sum(int(float(n)) for n in re.findall(r"^minio_api_requests_total\S* (\S+)", metrics, re.MULTILINE))

    def measure(self, command: Command, workspace: Workspace) -> Sample:
        has_ended, seen = threading.Event(), list[float]()

        def watch() -> None:
            # So the start is never taken for longer than it was.
            while (looked := time.time()) and not _has_worker() and not has_ended.wait(0.05):
                seen[:] = [looked]

        is_in_pods = IN_PODS[0] in command
        watcher, before = threading.Thread(target=watch if is_in_pods else None), self.requests()
        watcher.start()
        try:
            sample = measure([*self.on_node, *command], workspace)
        finally:
            has_ended.set()
        sample = replace(sample, requests=self.requests() - before)
        if is_in_pods and self.leaves_out_start:
            notes = Path(workspace.environment()["HOWDAH_HOME"]).glob("history/kubernetes/*/run-1.accepted")
            accepted = max(json.loads(note.read_text())["content"] for note in notes) / 1000
            sample = replace(sample, wall_seconds=sample.wall_seconds - max(0, seen[0] - accepted))
        call(*self.on_node, "kubectl", "delete", "jobs", "--all", "--cascade=foreground")
        if not workspace.output.exists():
            call(*self.on_node, *self.howdah("fs", "-get", OUTPUT, str(workspace.output)))
            call(*self.on_node, *self.howdah("fs", "-rm", "-r", "-skipTrash", OUTPUT))
        return sample


@dataclass(frozen=True)
class SecondsMoreAtMost:
    limit: float

    def judge(self, howdah: list[Sample], own: list[Sample]) -> Verdict:
        more = median_wall(howdah) - median_wall(own)
        return Verdict(more, self.limit, " s more", "at most", more <= self.limit)


@dataclass(frozen=True)
class RequestsUnder:
    limit: float
    tasks: int

    def judge(self, howdah: list[Sample], own: list[Sample]) -> Verdict:
        each = max(run.requests for run in own) / self.tasks
        return Verdict(each, self.limit, " requests a task", "under", each < self.limit)


def _beside_local(job: str, folder: str, space: Workspace) -> Row:
    cluster = Cluster(space, folder, leaves_out_start=True)
    local = cluster.howdah("run", job, "-Dmapreduce.job.reduces=2", INPUT, OUTPUT)
    return Row(
        [folder],
        [
            Contender("Howdah, two pods", [*local, *TWO_PODS], remote=cluster),
            Contender("Howdah, local", local, TimeAtMost(1.5), remote=cluster),
        ],
    )


def _start_up(space: Workspace) -> Row:
    cluster = Cluster(space, "tiny")
    job = cluster.howdah("streaming", *IN_PODS, *shlex.split(f"-input {INPUT} -output {OUTPUT} -mapper cat -reducer cat"))
    bare = (
        f"kubectl create job bare --image {IMAGE} -- true && kubectl wait --for condition=Complete job/bare && "
        f"{shell_words(['sort', space.data / 'tiny/a.txt', '-o', space.output])}"
    )
    return Row(
        ["tiny"],
        [
            Contender("Howdah", job, remote=cluster),
            Contender("A bare Job", ["sh", "-c", bare], SecondsMoreAtMost(3), SHELL, with_trailing_tab, cluster),
        ],
    )


def _requests(space: Workspace) -> Row:
    cluster, counts = Cluster(space, "records-300"), ["-Dmapreduce.job.maps=5000", "-Dmapreduce.job.reduces=500"]
    job = cluster.howdah("run", "sort", *TWO_PODS, *counts, INPUT, OUTPUT)
    return Row(["records-300"], [Contender("Howdah, two pods", job, RequestsUnder(10, 5500), remote=cluster)])


KUBERNETES_ROWS: dict[str, Callable[[Workspace], Row]] = {
    "wordcount-kubernetes": partial(_beside_local, "wordcount", "text"),
    "sort-kubernetes": partial(_beside_local, "sort", "records"),
    "kubernetes-start-up": _start_up,
    "kubernetes-requests": _requests,
}
