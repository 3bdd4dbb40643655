"""Reading the addresses that a person gives, and telling whether GitHub could reach one."""

import ipaddress
import re

from yarl import URL

from plangate.web.site import ConfigError

# The last label is no number, or a resolver would read `127.1` as an IP address.
_HOST_NAME = re.compile(r"((?!-)[\w-]{1,63}(?<!-)\.)*(?![-\d]+\.?$|0x|-)[\w-]{1,63}(?<!-)\.?", re.ASCII)
_PATH = re.compile(r"(/(?!\.\.?(/|$))[\w.~%@+:-]+)*")
_PRIVATE_NAME = re.compile(r"[^.]+|.+\.(local|localdomain|internal|lan|home|corp|home\.arpa|test|invalid)")


def read_address(value: str, name: str) -> str:
    value = value.strip().rstrip("/")
    if re.match(r"[^/]*(//)?[^/]*@", value):
        raise ConfigError(f"{name} must have no user or password in it.")
    if not value.isprintable() or " " in value:
        raise ConfigError(f"{name} has a space or an invisible character in it: {value!r}.")
    try:
        url = URL(value)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.raw_host or set(value) & set("?#"):
        raise ConfigError(f"{name} must be a full address that starts with https://, not {value!r}.")
    _, _, authority, *path = value.split("/")
    has_host = _ip(url.raw_host) or _HOST_NAME.fullmatch(url.raw_host)
    if not has_host or url.port == 0 or authority.endswith(":"):
        raise ConfigError(f"{name} has no valid host and port: {value!r}.")
    if not _PATH.fullmatch("/".join(["", *path])):
        raise ConfigError(f"{name} has a malformed path: {value!r}.")
    # People often paste the API's address for the site's.
    return value.removesuffix("/api/v3").replace("//api.github.com", "//github.com")


def require_reachable(public_url: str, github_url: str, name: str) -> None:
    """It goes by the address alone, because the name may not be in the DNS yet."""
    host, github = ((URL(url).raw_host or "").rstrip(".") for url in (public_url, github_url))
    ip = _ip(host)
    # Enterprise Server can be on the same private network.
    is_cloud = github == "github.com" or github.endswith(".ghe.com")
    if _is_this_machine(host) and not _is_this_machine(github):
        why = "is only this machine's name for itself"
    elif is_cloud and (not ip.is_global if ip else _PRIVATE_NAME.fullmatch(host)):
        why = "is on a private network"
    else:
        return
    raise ConfigError(
        f"{name} must be one that {github} can reach, and {host} {why}. "
        "On a laptop, start a tunnel to this server and give the tunnel's address."
    )


def _is_this_machine(host: str) -> bool:
    ip = _ip(host)
    return ip.is_loopback or ip.is_unspecified if ip else f".{host}".endswith(".localhost")


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip
