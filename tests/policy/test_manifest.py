from plangate.passes.events import HANDLERS
from tests.fake_github.accounts import EVENT_NEEDS
from tests.support.world import MANIFEST


def test_the_manifest_subscribes_to_exactly_the_events_that_are_handled():
    assert sorted(MANIFEST["default_events"]) == sorted(HANDLERS)


def test_the_permissions_that_no_request_needs_are_those_that_bring_events():
    """The fake refuses a request beyond the manifest, and the Atlantis scenario uses every other one."""
    assert {"issues", "merge_queues"} <= {EVENT_NEEDS[event] for event in HANDLERS}
