import pytest
from msgspec.structs import replace

from plangate.policy.access import Act, Lack, Person, authorise
from plangate.policy.before_merge import choose
from plangate.policy.blocks import APPLIABLE, Block
from plangate.policy.branch_rules import Readiness
from plangate.policy.commands import Command, Verb
from plangate.policy.gate import Obstacle, Override, decide, decide_group
from plangate.policy.objections import Shortfall
from plangate.policy.plan import is_current, passed_with
from plangate.policy.precedence import applied_before
from plangate.policy.releases.progress import ReleaseFacts, next_stage
from plangate.policy.releases.review_matching import unreviewed
from plangate.policy.stages import Stage
from plangate.source.git.tree import DirectoryTree
from plangate.source.policy_files import with_policy_digests
from plangate.terraform.report import Action, Diagnostic, Outcome
from tests.policy.plans import change, facts, known, plan, plan_of, reviewing, root, violation

BROKEN = Diagnostic(severity="error", stage="policy", summary="It does not compile")
MISFORMATTED = Diagnostic(severity="error", stage="fmt", summary="It is not formatted")
BEFORE_MERGE = root(apply="before_merge")
MOCKS = ("network",)


@pytest.mark.parametrize(
    ("planned", "blocks", "conclusion", "stage"),
    [
        (plan(), set(), "success", Stage.DISPATCHED),
        (plan(violation(level="warn")), set(), "success", Stage.DISPATCHED),
        (plan(violation()), {Block.UNWAIVED}, "action_required", Stage.NEEDS_WAIVER),
        (plan(violation(), of=root(policy_owners=())), {Block.DENIED}, "failure", Stage.NEEDS_WAIVER),
        (plan(violation(), waived=True), set(), "success", Stage.DISPATCHED),
        (plan(violation(), changes=()), {Block.UNWAIVED}, "action_required", Stage.NO_CHANGES),
        (plan(violations=None), {Block.POLICY_FAILED}, "failure", Stage.PLAN_FAILED),
        (plan(violations=None, waived=True), {Block.POLICY_FAILED}, "failure", Stage.PLAN_FAILED),
        (
            plan(violations=None, diagnostics=(BROKEN, MISFORMATTED)),
            {Block.POLICY_FAILED, Block.CHECK_FAILED},
            "failure",
            Stage.PLAN_FAILED,
        ),
        (plan(violations=None, outcome=Outcome.FAILED), {Block.PLAN_FAILED}, "failure", Stage.PLAN_FAILED),
        (plan(violations=None, of=root(policies=())), set(), "success", Stage.DISPATCHED),
        (plan(mocked=MOCKS), set(), "success", Stage.MOCKED),
        (plan(mocked=("network", "other")), {Block.STAYS_MOCKED}, "failure", Stage.MOCKED),
        (plan(mocked=MOCKS, always_mocked=MOCKS), {Block.ALWAYS_MOCKED}, "failure", Stage.MOCKED),
        (plan(mocked=MOCKS, always_mocked=MOCKS, of=root(apply="never")), set(), "success", Stage.MOCKED),
        (plan(mocked=MOCKS, of=BEFORE_MERGE), {Block.MOCKED}, "action_required", Stage.MOCKED),
        (plan(mocked=MOCKS, of=BEFORE_MERGE, changes=()), {Block.MOCKED}, "action_required", Stage.MOCKED),
    ],
)
def test_p2_what_holds_the_gate_and_a_release(planned, blocks, conclusion, stage):
    verdict = decide([facts(planned)])
    assert (verdict.blocks, verdict.conclusion) == (blocks, conclusion)
    assert next_stage(ReleaseFacts(plans=[planned])) is stage


@pytest.mark.parametrize(
    ("later", "inherits"),
    [
        (plan(violation("b"), violation("a")), True),
        (plan(violation("a"), violation("b"), violation("c", "warn")), True),
        (plan(violation("a")), False),
        (plan(violation("a"), violation("b"), violation("c")), False),
        (plan(violation("a"), violation("b", digest="a hidden value differs")), False),
        (plan(violation("a"), violation("b", namespace="other")), False),
        (plan(violation("a"), violation("b"), changes=(change("two"),)), False),
        (plan(violation("a"), violation("b"), mocked=MOCKS), False),
    ],
)
def test_a_waiver_passes_on_only_to_the_same_changes_and_denials(later, inherits):
    waived = plan(violation("a"), violation("b"), waived=True)
    verdict = decide_group([facts(later)], (), reviewing(later), {"app": [waived.waiver]})
    assert verdict.blocks == (set() if inherits else {Block.DENIED_IN_QUEUE})
    assert decide_group([facts(later)], (), {}, {"other": [waived.waiver]}).roots[0].plan.denied


def test_the_gate_asks_for_action_however_many_things_wait_for_a_person():
    names = "LOCKED NOT_ASKED UNWAIVED RULES_EDITED UNACKNOWLEDGED TOO_OLD"
    waiting = [Obstacle(block) for block in (*(Block[name] for name in names.split()), *APPLIABLE)]
    assert decide([], waiting).conclusion == "action_required"
    assert decide([], [*waiting, Obstacle(Block.PROTECTED)]).conclusion == "failure"


def test_only_a_plan_that_was_made_can_have_gone_unchecked():
    plans = plan_of(root(), None), plan(violations=None, outcome=Outcome.FAILED), plan(violations=None)
    assert [each.unchecked for each in plans] == [False, False, True]


def test_a_warning_is_no_denial():
    both = plan(warning := violation("a", "warn"), denial := violation("b"))
    assert (both.warnings, both.denials) == ((warning,), (denial,))


def test_p6_only_what_a_root_waits_for_and_has_something_to_apply_is_applied_before_it():
    app = root(depends_on=("net", "idle", "shown"), after=("core",))
    others = [
        root("net", depends_on=("base",)),
        root("shown", apply="never"),
        *map(root, ("base", "idle", "beside")),
    ]
    earlier = replace(root("dns"), environment=replace(app.environment, name="core", after=()))
    roots = {each.name: each for each in (app, earlier, *others)}
    assert applied_before(app, roots, {"base", "beside", "dns", "shown"}) == {"base", "net", "dns"}


def test_changes_on_mock_outputs_vouch_only_for_the_same_on_mock_outputs():
    real, mocked = plan(), plan(mocked=MOCKS)
    reviewed = reviewing(mocked)
    assert unreviewed([real], reviewed) == {"app": ["one"]}
    assert decide_group([facts(real)], (), reviewed, {}).blocks == {Block.NOT_REVIEWED}
    assert decide_group([facts(mocked)], (), reviewed, {}).conclusion == "success"
    destroying = facts(plan(mocked=MOCKS, changes=(change(action=Action.DELETE),)))
    assert decide([destroying]).blocks == {Block.UNACKNOWLEDGED}


@pytest.mark.parametrize(
    ("app", "chosen", "want"),
    [
        (plan(mocked=MOCKS, of=replace(BEFORE_MERGE, depends_on=MOCKS)), ["network"], Shortfall.LATER_WAVE),
        (plan(mocked=MOCKS, of=BEFORE_MERGE), ["network"], Shortfall.MOCKED),
        (plan(violation(), of=BEFORE_MERGE), [], Shortfall.BLOCKED),
        (plan(violations=None, of=BEFORE_MERGE), [], Shortfall.BLOCKED),
    ],
)
def test_p1_what_is_not_applied_before_merge_even_with_an_override(app, chosen, want):
    plans = [app, plan(of=root("network", apply="before_merge"))]
    verdict = decide([facts(each) for each in plans], (), Override("admin", "now"))
    asked, roots = {each.id: each.id for each in plans}, {each.id: each.root for each in plans}
    choice = choose(verdict, asked, roots, Readiness(draft=False, lacks_reviews=False, unpassed=()), 0)
    assert ([each.id for each in choice.plans], [each.shortfall for each in choice.unmet]) == (chosen, [want])


@pytest.mark.parametrize(
    ("person", "settings", "lack"),
    [
        (Person("Owner", "write"), {}, None),
        (Person("ann", "write", frozenset({"acme/security"})), {"policy_owners": ("acme/Security",)}, None),
        (Person("owner", "read"), {}, Lack.WRITE),
        (Person("owner", "write"), {"self_approval": False}, Lack.DISTANCE),
        (Person("ann", "admin"), {"approvers": ("ann",)}, Lack.LISTED),
        (Person("owner", "admin"), {"policy_owners": ()}, Lack.LISTED),
    ],
)
def test_who_may_waive(person, settings, lack):
    denial = authorise(Act.WAIVE, person, root(**settings).environment, authors=["owner"])
    assert (denial and denial.lack) == lack


@pytest.mark.parametrize(
    ("sets", "covers"),
    [
        ((), True),
        (("main", "tags"), True),
        (("main",), False),
        (("costs", "policy/security"), True),
        (("costs",), False),
    ],
)
def test_a_policy_set_never_waives_what_lies_outside_it(sets, covers):
    of = root(policies=("policy/costs", "policy/security"))
    denied = plan(violation("a"), violation("b", namespace="tags"), of=of)
    assert Command(Verb.WAIVE, policy_sets=sets).covers(denied) is covers


def test_p3_any_change_to_its_policies_and_no_other_makes_a_plan_stale(tmp_path):
    def judged(path, policies=("policy",)):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        with (tmp_path / path).open("a") as file:
            file.write("more\n")
        unjudged = replace(root(policies=policies), policy_digest=None)
        return with_policy_digests([unjudged], DirectoryTree(tmp_path))[0]

    judged("policy/a.rego")
    for link, target in {"policy/shared": "../library", "library": "real", "policy/loop": "."}.items():
        (tmp_path / link).symlink_to(target)
    first = judged("real/shared.rego")
    assert is_current(plan(of=first), judged("policy-notes/a.rego"), known())
    others = [
        judged("README.md", ("policy", "missing")),
        judged("real/shared.rego"),
        judged("policy/a.rego"),
        judged("policy/data/limits.yaml"),
        judged("README.md", ()),
    ]
    assert not any(is_current(plan(of=first), other, known()) for other in others)
    assert len({passed_with(each) for each in (first, *others)}) == 6
    # What was stored before there were policies still matches, and no release becomes due.
    assert passed_with(others[-1]) == first.inputs
    assert not known(inputs=first.inputs).is_due(others[1])
