import pytest

from plangate.policy.claims import Bar
from plangate.policy.commands import Verb
from plangate.policy.plan import Departure
from plangate.policy.stages import Stage
from plangate.review.checks.refusals import refusal_text
from tests.policy.operators import Operators
from tests.policy.team import DAY, EARLY, UNATTENDED

STAGED = {"dev": {}, "prod": {"after": ("dev",), **UNATTENDED}}


@pytest.fixture
def team():
    return Operators(dev=UNATTENDED, prod=UNATTENDED, app="a", db="a", prod_app="a")


@pytest.mark.parametrize("where", ["-d app", "-e dev", "-p app", "-d a*", "-e dev -w default"])
def test_p9_a_held_root_is_not_applied_and_its_check_says_who_holds_it_and_why(team, where):
    team.say(f"hold {where} A *sale*").merge(app="b", prod_app="b").settle()
    assert (team.has("app"), team.has("prod_app"), team.tip_check().title) == ("a", "b", "Held by bob")
    assert "held by `@bob`: A \\*sale\\*. To lift the hold: `plangate release -" in team.tip_check().summary

    line = team.tip_check().summary.rpartition("hold: ")[2].strip("`.")
    assert team.say(line).settle().has("app") == "b"
    assert "The hold by `@bob` is lifted." in team.answer


@pytest.mark.parametrize(
    ("hold", "release", "lifted"),
    [
        ("-d app", "-d app", True),
        ("-d app", "-d ./app/ -d db", True),
        ("-d app -d db", "-d app", True),
        ("-e dev", "-e dev --now why", True),
        ("-d app", "-e dev", False),
        ("-d app", "-d db", False),
        ("-d app", "", False),
        ("-e dev", "-d app", False),
        ("-e dev", "-e dev -d app", False),
        ("-e dev", "", False),
        ("", "-d app", True),
        ("", "", False),
    ],
)
def test_a_release_lifts_only_a_hold_that_it_names(team, hold, release, lifted):
    comment = {"pull": 1, "merged": True, "own_roots": ["app"]}
    team.say(f"hold {hold} why", **comment).merge(app="b").settle().say(
        f"release {release}", **comment
    ).settle()
    assert team.has("app") == ("b" if lifted else "a")


def test_p5_a_release_that_is_heard_late_does_not_lift_a_newer_hold(team):
    earlier = team.now
    team.say("hold -e dev why").say("release -e dev", at=earlier)
    assert (len(team.repository.holds), "Nothing is done for these" in team.answer) == (1, True)


def test_a_mistyped_selector_is_named(team):
    assert "**This selects no root:** `-d dbb`." in team.say("hold -d app -d dbb why").answer


def test_a_hotfix_in_a_freeze_as_the_runbook_has_it():
    team = Operators(**STAGED, app="a", prod_net="a", prod_db="a", prod_web="a ^prod_net")
    team.say("hold -e prod Sale").merge(prod_db="b").merge(app="b", prod_web="a b ^prod_net").settle()
    team.say("hold -d prod_net -d prod_db Sale").say("release -e prod").settle()
    team.say("release -d prod_web --now Down").settle()
    assert ("b" in team.has("prod_web").split(), team.has("prod_db"), team.has("app")) == (True, "a", "a")


def test_r6_what_depends_on_a_held_root_holds_up_only_its_own_pull_requests_and_the_hold_is_named():
    team = Operators(dev=UNATTENDED, prod=STAGED["prod"], net="a", app="a ^net", prod_db="a", prod_app="a")
    team.say("hold -d net why").merge(net="b").merge(app="b ^net", prod_app="b").merge(prod_db="b").settle()
    assert (team.has("prod_db"), team.has("prod_app")) == ("b", "a")
    assert "`net` is held by `@bob`" in team.tip_check("prod").summary


def test_r6_asking_for_a_root_puts_it_behind_no_later_change():
    team = Operators(**STAGED, app="a", prod_net="a", prod_app="a ^prod_net")
    team.failing.add("prod_app")
    team.merge(prod_app="a b ^prod_net").settle().failing.clear()
    team.merge(app="b").settle().say("release -e prod").settle()
    assert "b" in team.has("prod_app").split()


def test_a_root_under_two_holds_waits_for_both(team):
    team.say("hold -d app one").say("hold -e dev two", "carol").merge(app="a b", db="a b").say(
        "release -e dev"
    ).settle()
    assert (team.has("app"), team.has("db")) == ("a", "a b")
    assert "`app` is held by `@bob`: one" in team.answer


def test_a_held_root_leaves_its_release_and_the_rest_go_on_under_the_same_approval():
    team = Operators(["dev"], app="a", db="a").merge(app="b", db="a b").settle()
    job = team.job("db")
    team.say("hold -d app why").settle().review(job=job).settle()
    assert (team.plan("app").left, team.has("app"), team.has("db")) == (Departure.HELD, "a", "a b")
    assert "`app` is held by `@bob`: why" in team.pulls[1].receipts[0].text


def test_p1_a_hold_stops_an_approved_run_even_before_any_pass():
    team = Operators(["dev"], app="a", db="a").merge(app="a b", db="a b").settle().review().apply("app")
    team.say("hold -e dev why").play(team.job("db"))
    assert (team.settle().has("app"), team.has("db")) == ("a b", "a")


def test_a_hold_does_not_stop_a_root_that_is_claimed_and_says_so():
    team = Operators(["dev"], app="a").merge(app="b").settle().review()
    team.claim()
    assert "The apply of `app` has begun" in team.say("hold -e dev why").answer


@pytest.mark.parametrize(
    ("hold", "edits", "root"),
    [
        ("-e dev", {"new": "a"}, "new"),
        ("-d a*", {"api": "a"}, "api"),
        ("-d app", {"app": None, "web": "a b"}, "web"),
        ("-e dev", {"db": "a b"}, "db"),
    ],
)
def test_a_hold_covers_what_is_added_renamed_or_moved_the_next_day(team, hold, edits, root):
    team.push(app={"state": "one"}, web={"state": "one"}).settle().say(f"hold {hold} why")
    before = team.has(root)
    team.push(db={"environment": "prod"}).merge(**edits).wait(8 * DAY).settle()
    assert team.has(root) == before
    assert any(check.output.title == "Held by bob" for check, _ in team.checks.values())


def test_a_hold_whose_root_is_gone_can_be_lifted(team):
    team.say("hold -d app why").push(app=None).settle().say("release -d app")
    assert (team.accepted, team.repository.holds) == (True, [])


def test_what_waits_for_a_held_root_says_so():
    team = Operators(dev=UNATTENDED, prod=STAGED["prod"], net="a", prod_app="a ^net", prod_db="a")
    team.say("hold -d net why").merge(net="b", prod_app="b ^net").settle()
    assert "`net` is held by `@bob`: why" in team.tip_check("prod").summary


@pytest.mark.parametrize(("together", "has"), [(True, "a"), (False, "b")])
def test_r6_a_held_dev_holds_up_prod_only_for_a_pull_request_that_changed_both(together, has):
    team = Operators(**STAGED, app="a", prod_app="a").say("hold -e dev why").merge(app="b").settle()
    team.merge(prod_app="b", **({"app": "c"} if together else {})).settle()
    assert team.has("prod_app") == has


def test_r7_half_a_move_needs_apply_when_the_other_half_is_held(team):
    team.say("hold -d db why").merge(app="", db="a b").settle()
    assert (team.release().stage, team.has()) == (Stage.NEEDS_BUTTON, "a")


def test_nothing_applies_a_held_root_before_merge():
    team = Operators(["dev"], dev=EARLY, app="a")
    number = team.open(app="a b")
    team.ask(number, Verb.APPLY).settle()
    waiting = team.release()
    team.say("hold -d app why").settle().ask(number, Verb.APPLY).settle()
    assert (waiting.stage, team.release(), team.has()) == (Stage.REFUSED, waiting, "a")
    [refusal] = team.refusals[team.requests[-1]]
    assert "`app` is held by `@bob`: why" in refusal_text(team.requests[-1], refusal)

    team.say("release -d app").settle().ask(number, Verb.APPLY).settle()
    team.review(job=team.jobs[team.releases[-1].job]).settle()
    assert team.has() == "a b"


def test_an_apply_before_merge_stops_at_the_first_root_that_is_held():
    team = Operators(["dev"], dev=EARLY, app="a", db="a")
    team.ask(team.open(app="a b", db="a b"), Verb.APPLY).settle().review().apply("app")
    assert team.say("hold -d db why").claim("db") is Bar.HELD


def test_release_brings_back_what_was_set_aside_and_says_that_it_is_no_rollback(team):
    team.failing.add("app")
    team.merge(app="a b").settle().failing.clear()
    team.say("release The quota is raised", pull=1, merged=True, own_roots=["app"]).settle()
    assert (team.has(), "no rollback" in team.answer) == ("a b", True)
    assert "asked for by `@bob`: The quota is raised." in team.check().output.summary
    assert "db" not in {plan.root.name for plan in team.plans.values()}


def test_release_plans_again_what_waits_for_approval():
    team = Operators(["dev"], app="a").merge(app="b").settle()
    first = team.plan()
    team.say("release -d app").settle()
    assert (first.left, team.release().stage) == (Departure.ASKED_AGAIN, Stage.DISPATCHED)
    assert team.review().settle().has() == "b"


def test_now_skips_the_wait_for_dev_and_not_the_approval():
    team = Operators(["prod"], **STAGED, app="a", prod_app="a").merge(app="b", prod_app="b").settle()
    team.say("release -e prod --now An outage").settle()
    assert (team.release("prod_app").stage, team.has("prod_app")) == (Stage.DISPATCHED, "a")
    assert "**without waiting for `dev`**: An outage." in team.check("prod_app").output.summary
    team.review(root="prod_app").settle()
    assert (team.has("prod_app"), team.has("app")) == ("b", "a")
    assert team.merge(prod_app="c").settle().tip_check("prod").title == "Waiting for its turn"


def test_now_does_not_hurry_what_is_merged_after_it():
    team = Operators(["prod"], **STAGED, app="a", prod_app="a").merge(app="b", prod_app="b")
    team.say("release -e prod --now why").settle().merge(prod_app="c").settle()
    assert team.tip_check("prod").title == "Waiting for its turn"


@pytest.mark.parametrize("order", [1, -1])
def test_now_does_not_lie_in_wait_under_a_hold(order):
    team = Operators(["prod"], **STAGED, app="a", prod_app="a").merge(app="b", prod_app="b")
    for text in ["hold -e prod why", "release -d prod_app --now why"][::order]:
        team.say(text).settle()
    assert team.say("release -e prod").settle().tip_check("prod").title == "Waiting for its turn"
    assert "A change still waits for `dev`" in team.answer


def test_now_does_not_skip_a_dependency():
    team = Operators(**STAGED, net="a", prod_app="a ^net").merge(net="b", prod_app="b ^net").settle()
    assert (
        "`net` must be applied first"
        in team.say("release -e prod --now why").settle().tip_check("prod").summary
    )


def test_a_hotfix_whose_apply_fails_is_still_in_a_hurry():
    team = Operators(**STAGED, app="a", prod_app="a").merge(app="b", prod_app="b")
    team.failing.add("prod_app")
    team.say("release -e prod --now why").settle().failing.clear()
    assert team.press(Verb.PLAN, "prod_app").settle().has("prod_app") == "b"


REPLACE = ("-replace=terraform_data.a",)


@pytest.mark.parametrize(
    ("then", "lasts"),
    [
        (lambda team: team.press(Verb.PLAN), True),
        (lambda team: team.merge(app="a b c"), True),
        (lambda team: team.say("hold -d app why").settle().say("release -d app"), True),
        (lambda team: team.press(Verb.DISCARD).settle().press(Verb.PLAN), False),
        (lambda team: team.review("rejected").settle().press(Verb.PLAN), False),
        (lambda team: team.wait(8 * DAY).settle().press(Verb.PLAN), False),
        (lambda team: team.review().apply(applied=False).settle().press(Verb.PLAN), False),
        (lambda team: team.review().settle().merge(app="c"), False),
        (lambda team: team.push(app="broken").settle().press(Verb.PLAN), True),
        (lambda team: team.push(app="broken").settle().push(app="c"), False),
        (lambda team: team.push(app="broken").settle().push(dev={"approvers": ("bob",)}), False),
        (lambda team: team.say("hold -e dev why").settle().wait(8 * DAY).say("release -e dev"), False),
        (lambda team: team.merge(app={"destroy": True}), False),
    ],
)
def test_a_replacement_lasts_until_its_claim_or_discard(then, lasts):
    team = Operators(["dev"], app="a").merge(app="a b").say(f"release -d app -- {REPLACE[0]}").settle()
    first = team.plan()
    assert first.arguments == REPLACE
    then(team).settle()
    assert (team.plan() is not first, team.plan().arguments) == (True, REPLACE if lasts else ())


def test_whoever_asks_for_a_replacement_is_its_author():
    team = Operators(dev={"self_approval": False}, app="a").push(app="b")
    team.say(f"release -d app -- {REPLACE[0]}").settle()
    assert team.press(Verb.APPLY, login="bob").settle().has() == "a"
    assert team.press(Verb.APPLY, login="carol").settle().has() == "b"
    assert [each.details["authors"] for each in team.entries if each.event == "applied"] == [["bob"]]


@pytest.mark.parametrize(
    ("text", "place", "why"),
    [
        ("hold why", {}, "it names no root"),
        ("hold -e qa why", {}, "the environments are `dev`, `old` and `prod`"),
        ("hold why", {"pull": 1}, "this pull request changes no root"),
        ("release -d app", {"pull": 1}, "is not merged"),
        ("release -e prod --now why", {"at": 0}, "heard of it late"),
        ("release -e old", {}, "`apply: never`"),
        ("release -e dev -- -replace=a.b", {}, "selects `app` and `db`"),
        ("force-unlock -e dev 4f1c", {}, "selects `app` and `db`"),
        ("hold -e qa why", {"login": "reader"}, "needs write permission"),
        *(
            (text, {"login": "alice"}, "is left to `@bob`")
            for text in ("hold -e prod why", "release -e prod", "force-unlock -e prod 4f1c")
        ),
    ],
)
def test_p8_a_command_that_is_refused_changes_nothing_and_is_on_record(team, text, place, why):
    team.push(old_app="a", old={"apply": "never"}, prod={"approvers": ("bob",)}).settle().say(text, **place)
    assert (team.accepted, why in team.answer) == (False, True), team.answer
    assert (team.due, team.repository.holds, team.unlocks, team.entries[-1].event) == (
        set(),
        [],
        [],
        "refuse",
    )


def test_p8_a_command_counts_in_the_environments_that_its_sender_approves(team):
    team.push(prod={"approvers": ("bob",)}).settle().say("hold -d *app A sale", "alice")
    assert ([hold.roots for hold in team.repository.holds], "may not hold `prod`" in team.answer) == (
        [{"app"}],
        True,
    )
    team.say("hold -d *app Mine").say("release -d *app Over", "alice")
    assert [hold.roots for hold in team.repository.holds] == [{"prod_app"}]
    on_record = [
        (e.event, e.actor, e.details["roots"], e.details["reason"])
        for e in team.entries
        if "reason" in e.details
    ]
    assert on_record == [
        ("hold", "alice", ["app"], "A sale"),
        ("hold", "bob", ["app", "prod_app"], "Mine"),
        ("lift", "alice", ["app"], "Over"),
        ("release", "alice", ["app"], "Over"),
    ]
