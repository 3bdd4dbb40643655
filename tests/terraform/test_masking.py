import base64
import gzip
import hashlib
import json
from urllib.parse import quote_plus

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plangate.terraform.addresses import MASK
from plangate.terraform.masking import Masker
from plangate.terraform.values import Hidden
from tests.support.plans import plan, read, resource, seeded

SECRET = "c4nary-Zx81"
PEM = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAc4nary0Zx81\nc4nary==\n-----END RSA PRIVATE KEY-----"

# No other text in these tests has a Q.
secrets = st.text(' abcXYZ019"\\/<&+=%$é{', min_size=6, max_size=30).map(lambda text: f"Q{text}Q")
filler = st.text(' abc019"\n:=.', max_size=12)


def b64(data):
    return base64.b64encode(data).decode()


def published(data, **masking):
    return msgspec.json.encode(read(data, **masking)).decode()


def holding(secret):
    state = {"a": secret}
    return resource(state, state, ["no-op"], "a_thing.source", before_sensitive={"a": True})


def streamed(masker, text):
    return "".join(map(masker.stream(), text.splitlines(keepends=True)))


@st.composite
def nested(draw, leaf):
    """A value with the leaf somewhere in it, and marks on that leaf or above it."""
    value, marks = leaf, True
    for kind in draw(st.lists(st.sampled_from(["list", "map", "json"]), max_size=4)):
        if kind == "list":
            value, marks = [draw(filler), value], [False, marks]
        elif kind == "map":
            value, marks = {"k": value, "other": draw(filler)}, {"k": marks}
        else:
            value, marks = json.dumps([value]), True
    return value, marks


@seeded
@given(st.data(), secrets, secrets, st.sampled_from(["before_sensitive", "after_sensitive"]))
def test_p4_a_mark_on_either_side_hides_both(data, old, new, side):
    value, marks = data.draw(nested("LEAF"))
    template = json.dumps({"a": value})
    before, after = (json.loads(template.replace("LEAF", leaf.encode().hex() + "Q")) for leaf in (old, new))
    change = read(plan(resource(before, after, **{side: {"a": marks}}))).changes[0]
    assert b"Q" not in msgspec.json.encode(change)
    assert (change.before == change.after) == (old == new)


@seeded
@given(st.data(), secrets, filler, filler)
def test_p4_a_copy_is_hidden_wherever_it_is(data, secret, left, right):
    copy, _ = data.draw(nested(data.draw(st.sampled_from([left + secret + right, {left + secret: 1}]))))
    key = json.dumps(secret, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")
    changed = resource(None, {"b": copy}, address=f"a_thing.x[{key}]", importing={"id": secret})
    outputs = {"o": {"actions": ["create"], "after": copy}}
    assert "Q" not in published(
        plan(holding(secret), changed, resource_drift=[changed], output_changes=outputs)
    )


@seeded
@given(secrets, filler, filler)
def test_p4_encoded_and_hashed_copies_are_hidden(secret, left, right):
    masker = Masker()
    masker.add(secret)
    data, longer = secret.encode(), (left + secret + right).encode()
    digests = [hashlib.new(name, data).digest() for name in ("md5", "sha1", "sha256", "sha512")]
    forms = [b64(data), quote_plus(secret), json.dumps(secret)[1:-1], b64(gzip.compress(longer, mtime=0))]
    forms += [b64(secret.encode("utf-16-le")), hashlib.sha1(b64(data).encode()).hexdigest()]
    for form in [*forms, *map(bytes.hex, digests), *map(b64, digests)]:
        assert masker.text(f"id {form} done") == f"id {MASK} done"
    assert MASK in masker.text(b64(longer))


@seeded
@given(st.lists(secrets, min_size=1, max_size=4), filler, filler)
def test_p4_a_secret_of_several_lines_is_hidden_in_a_stream(lines, left, right):
    masker = Masker()
    masker.add("\n".join(lines))
    text = left + "\n  + ".join(lines) + right
    for masked in (masker.text(text), streamed(masker, text)):
        assert "Q" not in masked
        assert masked.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        f'password = "{SECRET}"',
        f'  ~ db_password_value = "short" -> "{SECRET}"',
        f'token="a\\"{SECRET}"',
        f'secret_key = "${{join("", ["{SECRET}"])}}"',
        f'{{"clientSecret": "{SECRET}", "a": 1}}',
        f'"{{\\"apiKey\\":\\"{SECRET}\\"}}"',
        f'"hidden-link: /app-insights" = "{SECRET}"',
        f"export GITHUB_TOKEN={SECRET}",
        f"  - passphrase: two words {SECRET}",
        f"logging in with password: {SECRET} now",
        f"mysql --password {SECRET}",
        f"git::https://me:{SECRET}@example.test/m.git",
        f"redis://:p@{SECRET}@example.test",
        f"https://{SECRET}{SECRET}@example.test",
        f"amqp://app:a/{SECRET}@example.test/x",
        f"jdbc:oracle:thin:scott/{SECRET}@db:1521:x",
        f"curl -s -u admin:{SECRET} example.test",
        f"<Password>{SECRET}</Password>",
        f"- name: API_TOKEN\n  value: {SECRET}",
        f"root:{SECRET}@tcp(db:3306)/x",
        f"Server=db;User Id=sa;Password=a {SECRET};Encrypt=true",
        f"AccountName=a;AccountKey={SECRET}==;EndpointSuffix=x",
        f"https://example.test/c?sv=1&sig={SECRET}%3D",
        f"curl -H 'Authorization: Bearer {SECRET}{SECRET}'",
        f'input = sensitive("{SECRET}")',
        "ghp_c4nary" + "a" * 30,
        f"password = <<-EOT\n  {SECRET}\nEOT",
        f'passwords = [\n  "{SECRET}",\n]',
        f"private_key: |\n  {SECRET}",
        PEM,
        PEM.replace("\n", "\\n"),
        PEM.replace("\n", "\r\n│ "),
    ],
)
def test_p4_what_looks_like_a_secret_is_hidden_and_no_more(text):
    text = f"first\n{text}\nlast\n"
    masker = Masker(["Hidden-Link"])
    for masked in (masker.text(text), streamed(masker, text)):
        assert "c4nary" not in masked
        assert masked.startswith("first\n") and masked.endswith("\nlast\n")
    assert "c4nary" not in published(plan(resource(None, {"a": text})), sensitive_keys=["hidden-link"])


@pytest.mark.parametrize(
    "text",
    [
        "random_password.db_password: Creating...",
        "aws_secretsmanager_secret.token: Creation complete after 1s [id=x]",
        "arn:aws:secretsmanager:eu-west-1:000000000000:secret:db-a1",
        "password = var.db_password",
        'secret_name = "db"',
        "could not get an access token: AADSTS70021: No matching federated identity was found",
        "failed to refresh cached credentials: no role was found",
        "git::ssh://git@example.test/m.git",
        "Basic authentication is off",
        "https://example.test:8443/@scope/name",
        "docker run -u 1000:1000 image",
        "- name: REGION\n  value: north",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Masker().text(text) == text


def test_p4_the_argument_after_a_secret_looking_flag_is_hidden():
    shown = published(plan(resource(None, {"args": ["--db-password", SECRET, "--host", "db.test"]})))
    assert SECRET not in shown and "db.test" in shown


@pytest.mark.parametrize("template", ["%s", "id-%s.", '{"a": "%s"}', "a=1\nword=%s\nb=2\n"])
def test_p4_what_a_secret_takes_the_place_of_is_a_secret(template):
    """After `nonsensitive()`, nothing in the plan marks the old value of a rotated variable."""
    old = "f0rmer-value"
    rotated = resource(
        {"b": template % old, "c": "plain before"}, {"b": template % SECRET, "c": "plain after"}
    )
    shown = published(plan(holding(SECRET), rotated, resource({}, None, address=f'a_thing.y["{old}"]')))
    assert old not in shown and "plain before" in shown


def test_the_first_line_of_a_pem_block_does_not_cost_the_rest_of_a_log():
    assert streamed(Masker(), "want -----BEGIN CERTIFICATE-----\n" + "a line\n" * 9).endswith("a line\n" * 4)


@pytest.mark.parametrize(
    "value",
    [
        {"adminPassword": SECRET},
        {"a": [{"API-KEY-2": [SECRET]}]},
        {"env": [{"name": "DB_PASSWORD", "value": SECRET}]},
        {"name": "/prod/db/password", "value": SECRET},
        {"a": json.dumps({"b": {"token": SECRET}})},
        {"app_settings": {"MY_SETTING": SECRET}},
    ],
)
def test_p4_a_secret_looking_name_hides_its_value_and_the_copies(value):
    data = plan(resource(None, value), resource(None, {"b": f"x {SECRET}"}, address="a_thing.y"))
    assert SECRET not in published(data, sensitive_keys=["my_setting"])


def module(**variables):
    return {"variables": variables}


STORED = {"address": "data.a_vault.x", "values": {"v": SECRET}, "sensitive_values": {"v": True}}
CALL = {"expressions": {"v": {"constant_value": SECRET}}, "module": module(v={"sensitive": True})}


@pytest.mark.parametrize(
    "source",
    [
        {
            "variables": {"v": {"value": SECRET}},
            "configuration": {"root_module": module(v={"sensitive": True})},
        },
        {
            "variables": {"v": {"value": f'{{a="{SECRET}"}}'}},
            "configuration": {"root_module": module(v={"sensitive": True})},
        },
        {"configuration": {"root_module": module(v={"sensitive": True, "default": {"a": [SECRET]}})}},
        {"configuration": {"root_module": {"module_calls": {"m": CALL}}}},
        {"configuration": {"provider_config": {"p": {"expressions": {"token": {"constant_value": SECRET}}}}}},
        {"prior_state": {"values": {"root_module": {"child_modules": [{"resources": [STORED]}]}}}},
        {"prior_state": {"values": {"outputs": {"o": {"sensitive": True, "value": SECRET}}}}},
        {
            "output_changes": {
                "o": {"actions": ["no-op"], "after": f"db://u:{SECRET}@h", "after_sensitive": True}
            }
        },
    ],
)
def test_p4_secrets_are_learnt_from_all_of_the_plan(source):
    copy = resource(None, {"b": SECRET})
    assert SECRET in published(plan(copy))
    assert SECRET not in published(plan(copy, **source))


@pytest.mark.parametrize("secret", ["1", "true", "abc", 7, 4711, {"only-key": False}, "long " * 1_000])
def test_p4_a_whole_copy_of_any_secret_is_hidden(secret):
    (change,) = read(plan(holding(secret), resource(None, {"copy": secret}))).changes
    assert isinstance(change.after.fields["copy"], Hidden)


def test_short_secrets_do_not_shred_the_rest():
    after = {"count": 1, "on": True, "zone": "eu-west-1", "text": "true abcd production"}
    kept = resource(None, after, address='a_thing.x["1"]')
    (change,) = read(plan(*map(holding, ["1", "true", True, "abc", "prod"]), kept)).changes
    assert (change.address, change.after.fields) == ('a_thing.x["1"]', after)


def test_p4_the_hash_of_a_text_with_a_secret_in_it_is_hidden():
    content = f"password={SECRET}\nport=1"
    digest = hashlib.sha1(content.encode()).hexdigest()
    assert digest not in published(plan(resource({"content": content, "id": digest}, None)))


def test_p4_the_keys_of_a_sensitive_map_are_not_in_the_paths():
    change = resource(
        {"m": {"who": 1}}, {"m": {"who": 2}}, replace_paths=[["m", "who"]], after_sensitive={"m": True}
    )
    assert "who" not in published(plan(change))


@seeded
@given(st.data())
def test_p4_hidden_values_leave_addresses_and_attribute_names(data):
    value, _ = data.draw(nested({"Qkey": "Qvalue"}))
    change = resource(
        {"a": value, "n": 1}, {"a": value, "n": 2}, importing={"id": "Q"}, replace_paths=[["a", "Qkey"]]
    )
    report = read(
        plan(change, output_changes={"o": {"actions": ["create"], "after": value}}), hide_values=True
    )
    assert b"Q" not in msgspec.json.encode(report)
    before, after = report.changes[0].before.fields, report.changes[0].after.fields
    assert [name for name in before if before[name] != after[name]] == ["n"]
    assert all(isinstance(field, Hidden) for field in after.values())


def test_p4_hidden_values_cover_the_tools_text():
    text = 'a_thing.x["k"]: Modifying... [id=Q1]\nresource "a_thing" "x" {\n  size = 12\ngot "Q2"\n'
    expected = text.replace("Q1", MASK).replace("Q2", MASK).replace("12", MASK)
    assert streamed(Masker(hide_values=True), text) == expected
