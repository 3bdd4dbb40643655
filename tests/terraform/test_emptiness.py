"""What a plan tells of whether its state holds anything."""

import json

import pytest

from plangate.terraform.masking import Masker
from plangate.terraform.plan_report import read_plan


def change(*actions, address="a.b", **more):
    return {"address": address, "change": {"actions": actions}, **more}


def state(*addresses, **more):
    module = {"resources": [{"address": address, **more} for address in addresses]}
    return {"prior_state": {"values": {"root_module": {"child_modules": [module]}}}}


def changes(*found):
    return {"resource_changes": found}


PLANS = {
    "nothing": ({}, True, True),
    "only data": (state("data.a.b", mode="data") | changes(change("read", mode="data")), True, True),
    "the first": (changes(change("create")), True, False),
    "no changes": (state("a.b") | changes(change("no-op")), False, False),
    "all deleted": (state("a.b") | changes(change("delete")), False, True),
    "all forgotten": (state("a.b") | changes(change("forget")), False, True),
    "replaced": (state("a.b") | changes(change("delete", "create")), False, False),
    "targeted": (state("a.b", "a.c") | changes(change("delete")), False, False),
    "only a deposed copy deleted": (state("a.b") | changes(change("delete", deposed="1")), False, False),
    "not found by the refresh": ({"resource_drift": [change("delete")]}, False, False),
    "errored": ({"errored": True}, False, False),
}


@pytest.mark.parametrize(("parts", "before", "after"), PLANS.values(), ids=PLANS)
def test_a_state_is_empty_only_if_the_plan_shows_it(parts, before, after):
    plan = json.dumps({"format_version": "1.2", "planned_values": {}, **parts}).encode()
    report = read_plan(plan, key=b"k", masker=Masker(()))
    assert (report.empty_before, report.empty_after) == (before, after)
