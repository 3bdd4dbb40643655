from .. import payloads
from ..payloads.accounts import ids
from ..payloads.repositories import api, html
from ..stamps import new_id, stamp
from .pipeline import R, endpoint

COMMENTS = R + "/commits/{commit_sha}/comments"


@endpoint("GET", COMMENTS, "metadata:read")
def list_commit_comments(call):
    return call.page(call.repo.commit_comments.get(call.path["commit_sha"], []))


@endpoint("POST", COMMENTS, "contents:read")
def create_commit_comment(call):
    repo, sha, id = call.repo, call.path["commit_sha"], new_id()
    comment = {
        **ids(id),
        **dict.fromkeys(("path", "position", "line")),
        **dict.fromkeys(("created_at", "updated_at"), stamp()),
        "body": call.body["body"],
        "commit_id": sha,
        "user": payloads.user(repo.github, call.actor),
        "author_association": "NONE",
        "url": f"{api(repo)}/comments/{id}",
        "html_url": f"{html(repo)}/commit/{sha}#commitcomment-{id}",
    }
    repo.commit_comments.setdefault(sha, []).append(comment)
    return 201, comment
