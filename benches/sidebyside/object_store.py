"""Word count from MinIO to MinIO, beside the same job on local disk."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from .remote import Remote, TimeLessServerAtMost
from .rounds import Contender, Row
from .workspace import REPOSITORY, Command, Workspace, call

SERVICE = REPOSITORY / "tests/services/object-stores"
KEYS = {
    "HOWDAH_TEST_S3": "fs.s3a.endpoint",
    "HOWDAH_TEST_S3_ACCESS_KEY": "fs.s3a.access.key",
    "HOWDAH_TEST_S3_SECRET_KEY": "fs.s3a.secret.key",
}


def site_file(space: Workspace, exports: str) -> None:
    """Writes the settings that reach the MinIO whose start printed `exports`."""
    exported = dict(word.split("=", 1) for word in shlex.split(exports) if "=" in word)
    settings = {key: exported[name] for name, key in KEYS.items()} | {"fs.s3a.connection.ssl.enabled": "false"}
    properties = "".join(f'<property name="{key}" value="{value}"/>' for key, value in settings.items())
    (space.scratch / "minio-site.xml").write_text(f"<configuration>{properties}</configuration>")


def wordcount_minio(space: Workspace) -> Row:
    home = space.data / "minio"
    settings: Command = ["-conf", space.scratch / "minio-site.xml"]
    fs: Command = [space.howdah, "fs", *settings]
    text, output = "s3a://howdah/text", "s3a://howdah/output"

    @contextmanager
    def running() -> Iterator[None]:
        try:
            site_file(space, call(SERVICE, "start", home, "minio"))
            call(*fs, "-put", space.data / "text", text)
            yield
        finally:
            call(SERVICE, "stop", home, "minio")
            shutil.rmtree(home / "data", ignore_errors=True)

    minio = Remote(running, lambda: [int((home / "minio.pid").read_text())], fs, output)
    job: Command = [space.howdah, "run", "wordcount"]
    local = [*job, space.data / "text", space.output]
    return Row(
        ["text"],
        [
            Contender("Howdah, MinIO", [*job, *settings, text, output], remote=minio),
            Contender("Howdah, local disk", local, TimeLessServerAtMost(1.3)),
        ],
    )
