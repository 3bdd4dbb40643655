"""A stateful GitHub on loopback, with the real one's limits and, where those are unsure, the harsher reading.

    async with FakeGitHub(tmp_path, manifest) as github:  # the manifest is app.yml, loaded
        github.app.webhook_url = f"{bot}/webhook"  # the bot needs github.url and app.{id,private_key,...}
        github.runners.executor = ProcessExecutor(["plangate", "job"], base_env)

        repo = github.create_repo("acme/infra", {"main.tf": "...", ".github/workflows/plangate.yml": "..."})
        repo.protect(checks=["plangate"])
        repo.create_environment("dev-cd", reviewers=["reviewer"], app_rule=True)
        github.install(repo)

        pull = repo.open_pull({"main.tf": "..."})
        pull.check("plangate").press("Acknowledge", by="writer")
        pull.merge()  # or raises Refused
        repo.runs[-1].approve(by="reviewer")
        assert not github.faults

What people do is a plain method, to be called inside the event loop. People are named by login, and a new
repository has those of `repository.PEOPLE`. Webhooks and jobs follow in the background, while `github.busy`.

| File | Holds |
|---|---|
| github.py | `FakeGitHub`: repositories, renaming, teams, installing, suspending, `faults`, `busy` |
| accounts.py | `App`, users, bots (`Copilot`, and any `name[bot]`), installations, tokens |
| repository.py | `Repository`: commits, protection, environments, starting runs, `fetches` |
| activity.py | `repo.activity`: who moved which branch; `hold` and `release` make the list lag |
| protection.py | `Environment`, `Protection`, `Ruleset`, and what each `User.plan` has of them |
| pulls.py, checks.py | `Pull`, `Comment`; `CheckRun` |
| reviews.py | Which reviews a protection still waits for: counts, code owners, teams, the last push |
| issues.py | `Issue`, in `repo.issues`: close, delete, transfer; `repo.has_issues` |
| merge_queue.py | `Group`, an entry of `repo.queue`; see `Pull.enqueue` and `repo.hold_queue` |
| runs.py, jobs.py | `Run`: approve, reject, bypass, cancel, rerun; `Job`: env, log, OIDC token, kill |
| runners.py | `github.runners`: pause, take, resume; `ProcessExecutor` |
| webhooks.py | `github.webhooks`: drop, hold, release, repeat, `deliveries` |
| traffic.py | `github.traffic`: the request log, `fail`, `lose_response`, `lag`, rate limits |
| registering.py | `github.registering`: the manifest flow's `drafts`, `gives_secret` |
| oauth.py | `github.oauth`: signing in to the App; the cookie `PERSON` says who a browser is |
| oidc.py | `github.oidc`: `issuer`, `rotate` |
| stamps.py | Ids, and the `clock` |
| rest/, graphql.py, git_http.py | What the server answers |
"""

from .errors import Refused
from .github import FakeGitHub
from .runners import ProcessExecutor

__all__ = ["FakeGitHub", "ProcessExecutor", "Refused"]
