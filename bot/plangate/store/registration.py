"""The App that the setup page created, and until then the code that opens that page."""

import secrets

import msgspec
from sqlalchemy import select, update

from plangate.store.database import Database
from plangate.store.sealing import Sealer
from plangate.store.tables import registration
from plangate.store.transaction import insert


class Credentials(msgspec.Struct, frozen=True, kw_only=True):
    app_id: int
    private_key: str
    webhook_secret: str
    public_url: str
    github_url: str
    client_id: str | None = None
    client_secret: str | None = None

    def __repr__(self) -> str:
        return f"Credentials(app_id={self.app_id})"


class Registration:
    def __init__(self, db: Database, sealer: Sealer) -> None:
        self._db = db
        self._sealer = sealer

    async def credentials(self) -> Credentials | None:
        async with self._db.session() as session:
            sealed = await session.scalar(select(registration.c.credentials))
        return msgspec.json.decode(self._sealer.open(sealed), type=Credentials) if sealed else None

    async def code(self) -> str | None:
        """Gives the same code on every replica, and None once the App is registered."""
        fresh = self._sealer.seal(secrets.token_urlsafe(24).encode())
        async with self._db.session() as session:
            await session.execute(
                insert(session, registration).values(id=1, code=fresh).on_conflict_do_nothing()
            )
            sealed = await session.scalar(select(registration.c.code))
        return self._sealer.open(sealed).decode() if sealed else None

    async def complete(self, credentials: Credentials) -> bool:
        """Gives False when another App was registered first."""
        sealed = self._sealer.seal(msgspec.json.encode(credentials))
        first = update(registration).filter_by(credentials=None).values(code=None, credentials=sealed)
        async with self._db.session() as session:
            return await session.scalar(first.returning(registration.c.id)) is not None
