"""Talks to a tracker through stubs generated from tracker.proto: grpc_client.py HOWDAH ADDRESS URL."""

import importlib
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import grpc

PROTO = Path(__file__).resolve().parents[2] / "plugins/runner-rpc/proto"
HERE = Path.cwd()

generate = ["-m", "grpc_tools.protoc", f"-I{PROTO}", "--python_out=.", "--grpc_python_out=."]
subprocess.run([sys.executable, *generate, "tracker.proto"], check=True)
sys.path.insert(0, str(HERE))
wire = importlib.import_module("tracker_pb2")
channel = grpc.insecure_channel(sys.argv[2], options=[("grpc.enable_http_proxy", 0)])
stub = importlib.import_module("tracker_pb2_grpc").TrackerStub(channel)
CALL = {"metadata": [("authorization", f"Bearer {os.environ['HOWDAH_TOKEN']}")], "timeout": 120}

SETTINGS = {
    "howdah.job": "streaming",
    "mapred.mapper.new-api": "false",
    "mapreduce.input.fileinputformat.inputdir": str(HERE / "in"),
    "mapreduce.output.fileoutputformat.outputdir": str(HERE / "out"),
    "mapred.mapper.class": "org.apache.hadoop.streaming.PipeMapper",
    "stream.map.input.ignoreKey": "true",
    "stream.map.streamprocessor": "upper",
}
UPPER = b"#!/bin/sh\ntr a-z A-Z\n"


def new_id() -> str:
    return str(stub.NewJobId(wire.Nothing(), **CALL).id)


def submit(job: str, name: str = "upper", data: bytes = UPPER, is_whole: bool = True) -> Any:
    parts = [
        wire.SubmitRequest(job=wire.JobDefinition(id=job, settings=SETTINGS)),
        wire.SubmitRequest(file=wire.FilePiece(name=name, data=data)),
        *([wire.SubmitRequest(end=wire.Nothing())] if is_whole else []),
    ]
    return stub.Submit(iter(parts), **CALL)


def refused(call: Callable[[], object], code: grpc.StatusCode, *texts: str) -> None:
    try:
        call()
    except grpc.RpcError as error:
        said = f"{error.details()} {error.trailing_metadata()}"
        assert error.code() == code and all(text in said for text in texts), error
    else:
        raise AssertionError(f"no refusal with {texts}")


def handshake() -> None:
    assert stub.Hello(wire.HelloRequest(version=1), **CALL).version == 1
    refused(
        lambda: stub.Hello(wire.HelloRequest(version=7), **CALL),
        grpc.StatusCode.FAILED_PRECONDITION,
        *("version 1", "version 7", "version-mismatch"),
    )
    refused(lambda: stub.Hello(wire.HelloRequest(version=1)), grpc.StatusCode.UNAUTHENTICATED)


def bad_submissions() -> None:
    invalid = grpc.StatusCode.INVALID_ARGUMENT
    for name in ["../stray", "a/../../../stray", str(HERE / "stray"), ""]:
        refused(partial(submit, new_id(), name), invalid, "does not lie inside")
    refused(lambda: submit("../job_1_0001"), invalid)
    refused(lambda: submit(new_id(), is_whole=False), invalid, "lacks its `end`")
    refused(lambda: stub.HasProgram(wire.ProgramRef(sha256="../lock"), **CALL), invalid)
    refused(lambda: submit(new_id(), data=bytes(17 << 20)), grpc.StatusCode.OUT_OF_RANGE, "16777216")
    include = f'<configuration><include href="{HERE.parent}/conf/core-site.xml"/></configuration>'
    including = wire.SubmitRequest(job=wire.JobDefinition(id=new_id(), job_xml=include.encode()))
    refused(lambda: stub.Submit(iter([including]), **CALL), invalid, "an include is not allowed")
    assert not list(HERE.parent.rglob("stray"))
    assert not list(stub.List(wire.Nothing(), **CALL))


def one_job_submitted_twice() -> None:
    job = wire.JobRef(id=new_id())
    assert submit(job.id).started == submit(job.id).started
    *_, last = stub.Watch(job, **CALL)
    assert last.state == wire.SUCCEEDED, last
    assert (HERE / "out/part-00000").read_text() == "A\t\nB\t\nB\t\n"
    totals = {counter.name: counter.total for counter in stub.Counters(job, **CALL).counters}
    assert totals["MAP_INPUT_RECORDS"] == 3, totals
    assert submit(job.id).finished == last.finished
    assert [status.id for status in stub.List(wire.Nothing(), **CALL)] == [job.id]


handshake()
bad_submissions()
one_job_submitted_twice()
print("passed")
