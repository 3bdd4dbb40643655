"""Applying a pull request's own plans, and merging it afterwards."""

from dataclasses import replace

import pytest
from msgspec import structs

from plangate.config.rules import ReviewOptions
from plangate.policy.access import Lack
from plangate.policy.approval import Objection
from plangate.policy.blocks import Block
from plangate.policy.commands import Verb
from plangate.policy.gate import Obstacle
from plangate.policy.objections import Futility, Shortfall, Unmet
from plangate.policy.offer import Offer
from plangate.policy.pull_records import shown_by
from plangate.policy.pulls import early_apply
from plangate.policy.release_records import Included
from plangate.policy.releases import ledger
from plangate.policy.rule_edits import Edited, RuleEdit
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind
from tests.policy.pull_requests import CREATE, DELETE, HOUR, PullRequest, root, why


def early(*arguments, **settings):
    return root(*arguments, **{"apply": "before_merge", "automerge": True, "plan_max_age": HOUR} | settings)


APP, WEB, PROD = early(), early("web"), early("db", "prod")
EDIT = RuleEdit(edited=Edited.WORKFLOW, environments=(APP.environment,), digest="edit")
WHOLE = ("the pull request",)


def asked(*roots, text="apply", **candidate):
    pull = PullRequest(*roots or [APP], **candidate).report(CREATE)
    assert pull.say(text) == []
    return pull


def merged_after(pull):
    return early_apply.to_merge(pull.snapshot, pull.candidate, pull.verdict)


def test_p1_apply_begins_a_release_of_the_saved_plans_for_each_environment():
    pull = PullRequest(APP, WEB, PROD, root("later", "after"), root("shown", "never", apply="never"))
    pull.push(by="ann").report(only="web").report(CREATE, only="db").report(DELETE).say("ack", "bob")
    assert pull.press(Verb.APPLY) == []
    assert (pull.held, pull.stages) == (["AWAITING_APPLY app", "AWAITING_APPLY db"], [Stage.DISPATCHED] * 2)
    dev, prod = pull.snapshot.releases
    [plan] = pull.snapshot.plans_of(dev)
    assert (plan.root.name, plan.bundle_key, dev.expires_at) == ("app", b"key", plan.created_at + HOUR)
    assert (dev.commit, dev.bases, dev.pressed_by) == ("h2", {"app": "tip"}, "writer")
    assert dev.included == [Included(number=1, author="author", pushers=("ann",), acknowledged_by=("bob",))]
    assert (prod.included[0].acknowledged_by, prod.locks) == ((), ["app", "web", "db", "later"])
    assert dev.expires_at + 1 in pull.snapshot.timers
    assert pull.claim().held == ["BEING_APPLIED app", "BEING_APPLIED db"]
    assert (pull.finish().verdict.conclusion, len(pull.planned)) == ("success", 5)
    assert [review.root for review in pull.snapshot.reviews if review.spent] == ["shown", "app", "db"]


NOT_READY = [
    ({"draft": True}, {}, Unmet(Shortfall.DRAFT)),
    ({"lacks_reviews": True}, {}, Unmet(Shortfall.REVIEWS)),
    ({"lacks_reviews": True, "awaited": ("@ann",)}, {}, Unmet(Shortfall.REVIEWS, ("@ann",))),
    ({"unknown": ("acme/team",)}, {}, Unmet(Shortfall.REVIEWS_UNKNOWN, ("acme/team",))),
    ({"unpassed": ("lint",)}, {}, Unmet(Shortfall.CHECKS, ("lint",))),
    ({}, {"obstacles": [Obstacle(Block.SHARED_STATE)]}, Unmet(Shortfall.BLOCKED, WHOLE)),
    ({}, {"rule_edits": [EDIT]}, Unmet(Shortfall.BLOCKED, WHOLE)),
]


@pytest.mark.parametrize(("readiness", "candidate", "unmet"), NOT_READY)
def test_p3_what_an_apply_needs_when_it_is_asked_for_and_again_at_its_claim(readiness, candidate, unmet):
    pull, waiting = PullRequest(APP, **candidate).report(CREATE), asked()
    pull.github.ready = replace(pull.github.ready, **readiness)
    pull.say("apply")
    assert (pull.snapshot.refused[0][1][0].unmet, pull.stages) == ((unmet,), [])
    [release], now = waiting.snapshot.releases, replace(waiting.candidate, **candidate)
    assert early_apply.recheck(waiting.snapshot, waiting.candidate, release, waiting.github) is None
    refused = early_apply.recheck(waiting.snapshot, now, release, pull.github)
    assert (refused.objection, refused.unmet) == (Objection.NOT_READY, (unmet,))


def test_p1_the_claim_refuses_a_pull_request_that_has_closed_moved_or_dropped_a_root():
    pull = asked(APP, WEB)
    was = pull.candidate
    for now in (None, replace(was, head="h2"), replace(was, selected=was.selected[:1])):
        refused = early_apply.recheck(pull.snapshot, now, pull.snapshot.releases[0], pull.github)
        assert (refused.objection, why(refused)) == (Objection.NOT_READY, [Shortfall.PULL_MOVED])


@pytest.mark.parametrize(
    ("of", "changes", "shortfall"),
    [
        (root(), [CREATE], Shortfall.NOT_BEFORE_MERGE),
        (APP, [], Shortfall.NOTHING_TO_APPLY),
        (APP, [DELETE], Shortfall.BLOCKED),
    ],
)
def test_p2_a_plan_that_cannot_be_applied(of, changes, shortfall):
    assert PullRequest(of).report(*changes).say("apply") == [[shortfall]]


def test_p3_an_acknowledged_edit_of_the_rules_no_longer_blocks_an_apply():
    pull = PullRequest(APP, rule_edits=[EDIT]).report(CREATE)
    assert pull.say("ack") == pull.say("apply") == []


def test_p1_only_the_plan_that_was_shown_is_applied_and_only_once():
    pull = PullRequest(APP).report(CREATE)
    first = pull.offer
    pull.say("plan")
    assert pull.say("apply") == [[Shortfall.BLOCKED]]
    assert pull.report(CREATE).press(Verb.APPLY, offer=first) == [[Shortfall.NOT_SHOWN]]
    assert (pull.say("apply"), pull.say("apply")) == ([], [[Shortfall.UNDER_WAY]])
    assert pull.snapshot.refused[0][1][0].unmet[0].names == ("app",)


def test_a_plan_that_is_too_old_to_apply_is_made_again():
    pull = PullRequest(APP, early("db", "prod", plan_max_age=2 * HOUR)).report(CREATE).judge(later=HOUR)
    assert (pull.say("apply"), pull.held) == ([[Shortfall.TOO_OLD]], ["NOT_APPLIED db", "PLANNING app"])


def test_p8_a_plan_can_be_applied_in_its_last_second_and_is_named_on_the_record():
    pull = PullRequest(APP).report(CREATE)
    [plan] = pull.snapshot.plans
    pull.snapshot.now = plan.expires_at - 1
    assert (pull.say("apply"), pull.stages) == ([], [Stage.DISPATCHED])
    [entry] = [each for each in pull.snapshot.entries if each.event == "apply"]
    assert [(shown.root, shown.plan) for shown in entry.details["roots"]] == [("app", plan.id)]


def test_a_root_that_was_not_chosen_blocks_an_apply_only_with_anothers_lock():
    pull = PullRequest(APP, WEB).report(DELETE, only="web").report(CREATE)
    pull.snapshot.standing("web").locked_by = 12
    assert pull.say("apply -p app") == [[Shortfall.BLOCKED]]
    assert pull.snapshot.refused[0][1][0].unmet[0].names == ("web",)
    pull.snapshot.standing("web").locked_by = None
    assert pull.report(DELETE).say("apply -p app") == []


@pytest.mark.parametrize("later", [early("db", depends_on=("app",)), early("db", "prod", after=("dev",))])
def test_a_later_wave_needs_another_apply(later):
    pull = PullRequest(APP, later).report(CREATE)
    assert (pull.say("apply"), pull.held) == (
        [[Shortfall.LATER_WAVE]],
        ["NOT_APPLIED db", "AWAITING_APPLY app"],
    )
    assert pull.snapshot.refused[0][1][0].unmet[0].names == ("db",)
    assert merged_after(pull.claim().finish()) is None
    assert pull.report(CREATE).say("apply") == []
    assert merged_after(pull.claim().finish()) is pull.snapshot.releases[1]


def test_p3_two_authors_may_apply_together():
    pull = PullRequest(early(self_approval=False)).push(by="ann").report(CREATE)
    assert pull.say("apply", "ann") == pull.say("apply", "ann") == [Lack.DISTANCE]
    assert (pull.say("apply", "author"), pull.stages) == ([], [Stage.DISPATCHED])


@pytest.mark.parametrize(
    ("event", "stage"),
    [
        (lambda pull: pull.push(), Stage.REPLACED),
        (lambda pull: pull.close(), Stage.REPLACED),
        (lambda pull: pull.judge(early(inputs="new")), Stage.REPLACED),
        (lambda pull: pull.judge(structs.replace(APP, policy_digest="new")), Stage.REPLACED),
        (lambda pull: pull.judge(early(env="prod")), Stage.REPLACED),
        (lambda pull: pull.judge(WEB), Stage.REPLACED),
        (lambda pull: pull.say("plan"), Stage.REPLACED),
        (lambda pull: pull.say("cancel"), Stage.DISCARDED),
        (lambda pull: pull.say("unwaive", "owner"), Stage.DISCARDED),
        (
            lambda pull: pull.press(Verb.DISCARD, offer=Offer(commit="h1", release=pull.release)),
            Stage.DISCARDED,
        ),
        (lambda pull: pull.judge(early(approvers=("ann",))), Stage.REFUSED),
        (lambda pull: pull.judge(structs.replace(APP, review=ReviewOptions(protect=("*",)))), Stage.UNSAFE),
    ],
)
@pytest.mark.parametrize("claimed", [False, True])
def test_p1_an_apply_can_be_ended_until_its_claim_and_not_after(event, stage, claimed):
    pull = PullRequest(APP).report(DELETE, denied=True)
    assert pull.say("ack") == pull.say("waive", "owner") == pull.say("apply") == []
    pull.release, [plan] = pull.snapshot.releases[0].id, pull.snapshot.plans
    answer = event(pull.claim() if claimed else pull)
    assert (pull.stages, plan.live) == ([Stage.APPLYING if claimed else stage], claimed)
    assert answer is pull or answer == [Futility.RELEASE_BEGUN] * claimed
    assert pull.snapshot.releases[0].ended_by is None or stage is Stage.DISCARDED


def test_unlock_frees_all_the_roots_or_none():
    pull = asked(APP, early("db", "prod", approvers=("ann",)), text="apply -p app", existing={"app": APP})
    assert pull.claim().say("unlock", "ann") == [Futility.RELEASE_BEGUN]
    assert (pull.finish().say("unlock"), len(pull.snapshot.locked_by([1]))) == ([Lack.LISTED], 2)
    assert pull.say("apply", "ann") == pull.say("unlock", "ann") == []
    assert (pull.snapshot.locked_by([1]), pull.stages) == ([], [Stage.APPLIED, Stage.DISCARDED])
    assert pull.audit == [("release discarded", "ann"), ("unlock", "ann")]
    assert pull.held == ["PLANNING app", "PLANNING db"]


def test_closing_has_the_locks_freed_only_once_the_apply_has_ended():
    pull = asked().claim()
    assert (pull.close().woken, pull.finish().woken) == (set(), {Kind.REPOSITORY})
    assert PullRequest(APP).report(CREATE).close().woken == set()


def test_p2_an_applied_root_is_planned_again_when_it_is_edited_or_asked_for():
    assert asked().claim().finish().push(early(inputs="new")).held == ["PLANNING app"]
    pull = asked().claim().finish()
    assert (pull.say("plan"), pull.held, pull.report().held) == ([], ["PLANNING app"], [])


@pytest.mark.parametrize(
    ("roots", "text", "merges"),
    [
        ([APP], "apply", True),
        ([APP], "apply --auto-merge-disabled", False),
        ([APP, WEB], "apply -p app", False),
        ([APP, early("db", "prod", automerge=False)], "apply", False),
    ],
)
def test_automerge_takes_only_the_head_that_was_applied_in_full(roots, text, merges):
    pull = asked(*roots, text=text)
    assert merged_after(pull) is None
    assert bool(merged_after(pull.claim().finish())) == merges
    assert merged_after(pull.push()) is merged_after(PullRequest(APP).report()) is None


def test_automerge_does_not_follow_an_apply_that_failed_part_of_the_way():
    pull = asked(APP, WEB).claim()
    [release], (app, _) = pull.snapshot.releases, pull.snapshot.plans
    ledger.settle(pull.snapshot, release, [app])
    ledger.move(pull.snapshot, release, Stage.FAILED)
    assert (pull.judge(APP).verdict.conclusion, merged_after(pull)) == ("success", None)


def test_a_second_press_of_replan_leaves_no_plan_owed_that_would_stop_automerge():
    pull = PullRequest(APP).report(CREATE)
    shown = pull.offer
    assert pull.press(Verb.PLAN, offer=shown) == pull.press(Verb.PLAN, offer=shown) == []
    pull.report(CREATE).say("apply")
    assert merged_after(pull.claim().finish())


def test_p8_a_merge_is_tried_four_times_and_put_on_record():
    pull = asked().claim().finish()
    release, waits = merged_after(pull), []
    for _ in range(4):
        assert early_apply.record_merge(pull.begin(), release.id, "Not allowed").merge_error == "Not allowed"
        waits += [time - pull.snapshot.now for time in pull.snapshot.timers]
    assert (waits, pull.audit) == ([15, 15, 15], [])
    release.merge_attempts = 1
    early_apply.record_merge(pull.begin(), release.id, None)
    assert (release.merge_attempts, release.merge_error, pull.audit) == (4, None, [("merge", None)])
    assert pull.snapshot.entries[0].details == {"commit": "h1"}


def test_a_dependency_that_is_applied_after_the_merge_is_no_earlier_wave():
    pull = PullRequest(early(depends_on=("net",)), root("net", "prod")).report(DELETE, only="net")
    assert pull.report(CREATE).say("apply -p app") == []


def test_any_writer_may_unlock_a_root_that_no_longer_exists_anywhere():
    pull = asked().claim().finish().push(WEB)
    assert (pull.say("unlock"), pull.snapshot.locked_by([1])) == ([], [])


def test_a_dependant_that_the_pull_request_does_not_reach_is_still_told_of_its_authors():
    pull = asked(APP, existing={"db": root("db", "prod", depends_on=("app",))}).claim().finish()
    assert [(each.pull, shown_by([each])) for each in pull.push().snapshot.reviews if each.root == "db"] == [
        (1, set())
    ]
