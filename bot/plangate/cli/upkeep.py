"""`plangate backup`, `plangate restore` and `plangate reseal`."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from plangate.store.database import Database

T = TypeVar("T")

_VOID = "At its next start, plangate voids every plan in it and plans every root again."


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write the copy.")],
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Copy the SQLite database, also while the bot runs. The secret key is not in the copy."""
    from plangate.server import storage
    from plangate.store.backups import copy
    from plangate.web.site import ConfigError

    async def write(db: "Database") -> None:
        if (source := storage.sqlite_file(db.engine.url)) is None:
            raise ConfigError("The database is PostgreSQL. Back it up with: pg_dump --format=custom")
        if file.exists() and file.samefile(source):
            raise ConfigError(f"{file} is the database itself. Name another file.")
        if file.exists() and not force:
            raise ConfigError(f"{file} exists. Name another file, or add --force.")
        try:
            copy(source, file)
        except OSError as error:
            raise ConfigError(f"Cannot write {file}: {error.strerror}.") from error

    with_database(write)
    print(f"Wrote {file}. It is of no use without the secret key, so keep that too, somewhere else.")


def restore(
    file: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="What `plangate backup` wrote.")
    ] = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="The database was put back by other means: only mark it so.")
    ] = False,
) -> None:
    """Put a backup in place, so that no plan in it can be applied again. Stop the bot first."""
    from plangate.server import storage
    from plangate.server.config import read_database_url
    from plangate.store.backups import mark_restored, put_back
    from plangate.web.site import ConfigError

    async def mark(db: "Database") -> None:
        with storage.alone(db.engine.url):
            await mark_restored(db)

    if in_place == (file is not None):
        raise typer.BadParameter("Give either FILE or --in-place.")
    if file is None:
        with_database(mark, any_version=True)
        print(f"Marked the database as restored. {_VOID}")
        return
    with _errors_shown():
        url = read_database_url(os.environ)
        if (database := storage.sqlite_file(url)) is None:
            raise ConfigError("The database is PostgreSQL. Use pg_restore, then: plangate restore --in-place")
        aside = Path(f"{database}.replaced-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
        with storage.explained(url):
            database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with storage.alone(url):
                put_back(file, database, aside)
    print(f"Restored {database}. {_VOID}")
    if aside.exists():
        print(f"What was there is now {aside}.")


def reseal() -> None:
    """Encrypt every stored key again with the secret key, so that former keys can be dropped."""
    from plangate.server.config import read_secret_keys
    from plangate.store import resealing
    from plangate.store.sealing import Sealer

    count = with_database(lambda db: resealing.reseal(db, Sealer(*read_secret_keys(os.environ))))
    print(f"Resealed {count} stored values. This database no longer needs PLANGATE_OTHER_SECRET_KEYS.")


def with_database(work: Callable[["Database"], Awaitable[T]], *, any_version: bool = False) -> T:
    import asyncio

    from plangate.server import storage
    from plangate.server.config import read_database_url

    async def run() -> T:
        async with storage.existing(read_database_url(os.environ)) as db:
            if not any_version:
                await db.require_current()
            return await work(db)

    with _errors_shown():
        return asyncio.run(run())


@contextmanager
def _errors_shown() -> Iterator[None]:
    from plangate.web.site import ConfigError

    try:
        yield
    except ConfigError as error:
        typer.echo(error, err=True)
        raise typer.Exit(1) from None
