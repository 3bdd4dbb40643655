"""Where bundles are kept. A cloud's library is loaded only when its store is used."""

import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import TypeVar
from urllib.parse import quote, urlsplit

from plangate.runner.failures import Failure
from plangate.runner.stores import sdks
from plangate.runner.stores.base import Address, Store

_Result = TypeVar("_Result")
_MODULES = sdks.GROUPS | {"file": "disk"}
_BUNDLE_NAME = re.compile(r"([\w-]+)\.[0-9a-f]{16}\.plangate")


def new_url(folder: str, plan: str) -> str:
    """The name is random, so that a job that is run again does not collide with its earlier bundle."""
    base, mark, query = folder.partition("?")
    name = f"{_stem(plan)}.{secrets.token_hex(8)}.plangate"
    return f"{quote(base.rstrip('/'), safe='/:%')}/{name}{mark}{query}"


def upload(url: str, data: bytes, env: Mapping[str, str]) -> None:
    """Never overwrites an object, so the plan job needs only the right to create."""
    _use(url, env, "stored", lambda store: store.create(data))


def download(url: str, env: Mapping[str, str]) -> bytes:
    return _use(url, env, "fetched", lambda store: store.read())


def delete(url: str, env: Mapping[str, str]) -> None:
    """A bundle that is already gone is no error."""
    _use(url, env, "deleted", lambda store: store.delete())


def is_bundle_of(url: str, plan: str) -> bool:
    return _owner(url) == _stem(plan)


def safe_to_delete(urls: Iterable[str], approved: str) -> list[str]:
    """A plan job chose these addresses, and it runs code that nobody has approved.

    So an apply job touches only what is named like a bundle, and takes its credentials to no other
    endpoint than a cloud's own or that of the approved bundle.
    """
    endpoints = (None, Address.parse(approved).endpoint)
    return [url for url in urls if _owner(url) and Address.parse(url).endpoint in endpoints]


def _stem(plan: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", plan)


def _owner(url: str) -> str | None:
    try:
        found = _BUNDLE_NAME.fullmatch(urlsplit(url).path.rpartition("/")[2])
    except ValueError:
        return None
    return found[1] if found else None


def _use(url: str, env: Mapping[str, str], verb: str, action: Callable[[Store], _Result]) -> _Result:
    try:
        address = Address.parse(url)
        if address.scheme not in _MODULES:
            raise ValueError("The address must start with az://, s3://, gs:// or file://.")
        sdks.require(address.scheme)
        return action(import_module(f"{__package__}.{_MODULES[address.scheme]}").connect(address, env))
    except FileNotFoundError:
        detail = f"Its container, its bucket or the bundle itself does not exist: {url}"
    # Everything is caught, because the clouds' libraries share no base class for their errors.
    except Exception as error:
        gist = str(error).strip().partition("\n\n")[0]
        detail = f"{gist}\n\nIts address is {url}"
    raise Failure("bundle", f"The saved plan could not be {verb}", detail)
