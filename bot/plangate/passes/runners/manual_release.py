"""A release of a whole environment, asked for with Run workflow."""

from plangate.github.oidc import Identity
from plangate.passes.bot import Bot
from plangate.passes.context import Context
from plangate.passes.runners.caller import Refuse, wrong_run
from plangate.policy.releases.release_answers import release_by_hand
from plangate.policy.subject import Kind, Subject
from plangate.protocol.messages import ReleaseWanted, Reply
from plangate.review.checks import refusals
from plangate.review.checks import runner_replies as wording


async def release(bot: Bot, identity: Identity, wanted: ReleaseWanted) -> Reply:
    context = await Context.open(bot, Subject(identity.repository_id, Kind.REPOSITORY))
    repository = context.repository
    if mismatch := wrong_run(identity, repository.default_branch, None):
        raise Refuse(403, mismatch)
    survey = await repository.survey(await repository.tip())
    applied = [root for root in survey.roots.values() if root.environment.apply != "never"]
    roots = [root for root in applied if root.environment.name.lower() == wanted.environment.strip().lower()]
    if not roots:
        known = {root.environment.name for root in applied}
        raise Refuse(404, wording.no_such_environment(wanted.environment, known))

    denial = await context.decide(
        lambda snapshot, lookups: release_by_hand(snapshot, roots, identity.actor, identity.run_id, lookups)
    )
    if denial:
        raise Refuse(403, refusals.denied(denial))
    where = f"{repository.url}/commit/{repository.default_branch}/checks"
    return Reply(text=wording.release_wanted(roots[0].environment.name, where))
