"""Roots and plans for pure decisions."""

from copy import copy

from plangate.config.rules import Environment, ReviewOptions
from plangate.policy.plan import Plan, PlanState, Waiver
from plangate.policy.pull_records import Review
from plangate.policy.release_records import Release
from plangate.policy.reports import take_in
from plangate.policy.root_facts import RootFacts
from plangate.policy.standing import Standing
from plangate.policy.subject import Kind, Subject
from plangate.protocol.messages import Checkout
from plangate.source.root import Reason, Root, Selected
from plangate.terraform.report import Action, Change, Outcome, Report, Violation


def root(name="app", policies=("policy",), depends_on=(), **environment):
    environment = {"name": "dev", "github_environment": "dev", "policy_owners": ("owner",)} | environment
    return Root(
        name=name,
        dir=name,
        environment=Environment(**environment),
        review=ReviewOptions(policies=policies),
        depends_on=depends_on,
        inputs="inputs",
        policy_digest="policies" if policies else None,
    )


def violation(message="too large", level="deny", **more):
    return Violation(**{"level": level, "message": message, "namespace": "main", "digest": message} | more)


def change(digest="one", action=Action.CREATE):
    return Change(address="terraform_data.a", action=action, digest=digest)


_CREATION = (change(),)


def plan(*violations, of=None, changes=_CREATION, waived=False, **report):
    of = of or root()
    outcome = Outcome.CHANGES if changes else Outcome.NO_CHANGES
    report = Report(**{"outcome": outcome, "changes": changes, "violations": violations} | report)
    made = plan_of(of, report)
    made.waiver = Waiver(login="owner", covers=made.waivable) if waived else None
    return made


def plan_of(root, report, **more):
    usual = {"id": root.name, "subject": Subject(1, Kind.RELEASE, "dev"), "epoch": 0, "created_at": 0}
    return Plan(
        repository=1, job="job", head="", root=root, state=PlanState.REPORTED, report=report, **usual | more
    )


def reviewing(plan):
    """By root, the review of a pull request that showed the plan."""
    take_in(plan := copy(plan), plan.report)
    shown = facts(plan)
    review = Review(repository=1, pull=1, root=plan.root.name, head="", outputs=plan.outputs)
    review.digests, review.listing = shown.reviewed, shown.listing
    return {plan.root.name: [review]}


def release_of(plans, **more):
    root = plans[0].root
    usual = {
        "subject": plans[0].subject,
        "number": 1,
        "commit": "c",
        "created_at": 0,
        "changed_at": 0,
        "expires_at": 100,
    }
    return Release(
        repository=1,
        environment_name=root.environment.name,
        environment=root.environment,
        checkout=Checkout(commit="c", tree="t"),
        **usual | more,
    )


def known(name="app", **fields):
    return Standing(repository=1, name=name, **fields)


def facts(plan, **more):
    return RootFacts(
        selected=Selected(root=plan.root, reason=Reason("it is new")),
        plan=plan,
        **{"applied_before": ("network",)} | more,
    )
