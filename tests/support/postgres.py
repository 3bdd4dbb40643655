"""A real PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

from tests.support import tools
from tests.support.processes import family
from tests.support.world import reserve_port


class Postgres:
    """A context manager. Unless it is `durable`, it does not wait for the disk."""

    def __init__(self, *, durable=False):
        self._durable = durable

    def __enter__(self):
        self._programs = tools.need("initdb").resolve().parent
        self._folder = tempfile.mkdtemp(prefix="plangate-postgres-")
        # The server refuses to run as root.
        self._as = {"user": "nobody", "cwd": self._folder} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self._folder, "nobody")
        self.run(
            "initdb", "--no-sync", "-A", "trust", "-U", "plangate", "-E", "UTF8", self._folder, **self._as
        )
        self._stack = ExitStack()
        self._port = reserve_port(self._stack)
        self.start()
        return self

    def __exit__(self, *error):
        self.stop("immediate")
        self._stack.close()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -c unix_socket_directories= -c fsync={self._durable}"
        log = Path(self._folder, "server.log")
        self.run("pg_ctl", "start", "-D", self._folder, "-l", log, "-o", options, **self._as)

    def stop(self, mode="fast"):
        """It may have stopped by itself. `immediate` is a crash."""
        command = [self._programs / "pg_ctl", "stop", "-D", self._folder, "-m", mode]
        subprocess.run(command, capture_output=True, **self._as)

    def fill_disk(self):
        """Until its next start, the server can write no file. Only Linux can do this."""
        main = int(Path(self._folder, "postmaster.pid").read_text().split()[0])
        for pid in family(main):
            # A connection's process may have ended meanwhile.
            command = ["prlimit", "--pid", str(pid), "--fsize=0"]
            subprocess.run(command, check=pid == main, capture_output=True, **self._as)

    def drop_database(self, url):
        server, _, name = url.rpartition("/")
        self.run("dropdb", "--force", f"--maintenance-db={server}/postgres", name)

    def create_database(self):
        """Gives the address of a new, empty one."""
        server, name = f"postgresql://plangate@127.0.0.1:{self._port}", f"test_{uuid.uuid4().hex}"
        self.run("createdb", f"--maintenance-db={server}/postgres", name)
        return f"{server}/{name}"

    def run(self, program, *arguments, **options):
        done = subprocess.run(
            [self._programs / program, *arguments], capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
