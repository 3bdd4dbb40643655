"""A release of a whole environment, asked for with Run workflow."""

from plangate.github.oidc import Identity
from plangate.passes.context import Bot
from plangate.passes.releases import ledger
from plangate.passes.runners.caller import Refuse, wrong_run
from plangate.policy.access import Act, authorise, listed_for
from plangate.protocol.messages import ReleaseWanted, Reply
from plangate.review.checks import refusals
from plangate.review.checks import runner_replies as wording
from plangate.store.subject import Kind, Subject


async def release(bot: Bot, identity: Identity, wanted: ReleaseWanted) -> Reply:
    visit = await bot.visit(Subject(identity.repository_id, Kind.REPOSITORY))
    if mismatch := wrong_run(identity, visit.default_branch, None):
        raise Refuse(403, mismatch)
    survey = await visit.survey(await visit.tip())
    applied = [root for root in survey.roots.values() if root.environment.apply != "never"]
    roots = [root for root in applied if root.environment.name.lower() == wanted.environment.strip().lower()]
    if not roots:
        known = {root.environment.name for root in applied}
        raise Refuse(404, wording.no_such_environment(wanted.environment, known))

    environment = roots[0].environment
    person = await visit.api.person(identity.actor, listed_for(Act.PLAN, environment))
    denial = authorise(Act.PLAN, person, environment)
    subject = Subject(identity.repository_id, Kind.RELEASE, environment.name)
    async with visit.records() as records:
        records.audit(subject, "refuse" if denial else "manual release", identity.actor, run=identity.run_id)
        if not denial:
            await ledger.want(records, environment.name, [root.name for root in roots])
    if denial:
        raise Refuse(403, refusals.denied(denial))
    where = f"{visit.url}/commit/{visit.default_branch}/checks"
    return Reply(text=wording.release_wanted(environment.name, where))
