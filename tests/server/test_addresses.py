import pytest

from plangate.web.addresses import read_address, require_reachable
from plangate.web.site import ConfigError

CLOUD, SERVER, LOCAL = "https://github.com", "https://github.acme.internal", "http://127.0.0.1:9"


def verdict(address, github):
    try:
        require_reachable(read_address(address, "It"), github, "It")
    except ConfigError as error:
        return str(error)
    return "fine"


@pytest.mark.parametrize(
    ("expected", "github", "addresses"),
    [
        (
            "fine",
            CLOUD,
            ["https://gate.acme.com/", " https://a-1.acme.com:8443/tools/gate\n", "HTTPS://Acme.com."],
        ),
        (
            "fine",
            CLOUD,
            ["https://bücher.de", "https://8.8.8.8", "https://[2606:4700::1]", "https://0x.1a.com"],
        ),
        (
            "fine",
            SERVER,
            ["https://gate", "http://10.0.0.5:8080", "https://gate.acme.internal", "http://my_bot"],
        ),
        ("fine", LOCAL, ["http://localhost:8080", "http://127.0.0.1:8080"]),
        ("name for itself", CLOUD, ["http://localhost:8080", "https://LOCALHOST.", "https://a.localhost"]),
        (
            "name for itself",
            SERVER,
            ["http://127.0.0.2", "http://[::1]", "http://0.0.0.0", "http://[::ffff:127.0.0.1]"],
        ),
        (
            "private network",
            CLOUD,
            ["https://10.0.0.5", "https://100.64.0.1", "https://[fd00::1]", "https://gate"],
        ),
        ("private network", "https://acme.ghe.com", ["https://mac.local", "https://gate.acme.internal."]),
        (
            "has a space",
            CLOUD,
            ["https://plan gate.com", "https://acme.com/a b", "https://ac\u200bme.com", "a b"],
        ),
        (
            "full address",
            CLOUD,
            ["", "acme.com", "https:/acme.com", "ftp://acme.com", "https://acme.com:99999"],
        ),
        ("no valid host", CLOUD, ["https://acme..com", "https://.com", "https://-a.com", "https://acme,com"]),
        ("no valid host", CLOUD, ["https://https://acme.com", "https://acme.com:0", "https://*.acme.com"]),
        (
            "no valid host",
            SERVER,
            ["https://127.1", "https://2130706433", "https://300.1.1.1", "https://0x7f000001"],
        ),
        ("malformed path", CLOUD, ["https://acme.com//a", "https://acme.com/../a", 'https://acme.com/"a";']),
        ("no user or password", CLOUD, ["https://me:a b@acme.com", "me:secret@acme.com"]),
    ],
)
def test_a_public_address(expected, github, addresses):
    assert {each: said for each in addresses if expected not in (said := verdict(each, github))} == {}
