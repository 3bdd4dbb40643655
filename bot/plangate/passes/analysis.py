"""What the bot reads from a clone. These functions run in worker processes."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from posixpath import dirname

from msgspec.structs import replace

from plangate.config.errors import SettingsError
from plangate.config.settings import SETTINGS_PATHS, Settings
from plangate.github.clone import Clone
from plangate.policy.rule_edits import RuleEdit, rule_edits
from plangate.protocol.messages import Checkout
from plangate.review.checks.check import WORKFLOW_PATH
from plangate.review.output import Output
from plangate.review.report import whole_plan
from plangate.review.report.model import RootReview
from plangate.review.report.page_lines import Links
from plangate.review.report.plan_summary import plan_markdown, plan_output
from plangate.review.report.root_review import review_root, review_untraced
from plangate.source.blame.explain import Blame
from plangate.source.blame.sources import Source, Sources
from plangate.source.discovery.indexed_tree import IndexedTree
from plangate.source.discovery.selection import Change
from plangate.source.discovery.survey import discover, read_settings
from plangate.source.policy_files import with_policy_digests
from plangate.source.root import Reason, Root, Selected
from plangate.source.rulebook import read_rulebook
from plangate.terraform.outputs import Upcoming
from plangate.terraform.report import Outcome, Report

_SOURCES = (".tf", ".tofu", ".tfvars", ".tf.json", ".tofu.json", ".tfvars.json", ".hcl")


@dataclass(frozen=True, kw_only=True)
class Survey:
    """A commit of the default branch."""

    tree: str
    settings: Settings
    # What is wrong with its own settings, when `settings` are older ones.
    error: SettingsError | None
    roots: dict[str, Root]
    has_workflow: bool
    # Each `Root.state` that several of its roots have.
    states_in_common: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """What merging a commit would change."""

    tree: str = ""
    conflicts: tuple[str, ...] = ()
    error: SettingsError | None = None
    selected: tuple[Selected, ...] = ()
    rule_edits: tuple[RuleEdit, ...] = ()
    # The sorted names of roots that would have one state, where it reaches one of them.
    shared_states: tuple[tuple[str, ...], ...] = ()
    # The files of Terraform or Terragrunt that it changes, and that no root reads.
    unread: tuple[str, ...] = ()
    # The roots that it does not select but whose `reads` it changes. All else of them is as it is today.
    readers: tuple[Root, ...] = ()


@dataclass(frozen=True)
class Reviewed:
    root: Root
    report: Report
    why: Reason | None = None
    # The commit to compare with.
    base: str | None = None
    # What it was previewed on.
    upcoming: tuple[Upcoming, ...] = ()
    # The id of its plan.
    plan: str = ""


def survey(clone: Clone, commit: str, public: bool = False) -> Survey:
    tree = clone.tree(commit)
    error = None
    try:
        settings = read_settings(tree).for_visibility(public)
        roots = discover(tree, settings)
    except SettingsError as invalid:
        error, settings = invalid, _last_readable(clone, commit).for_visibility(public)
        roots = discover(tree, settings, strict=False)
    states = Counter(root.state for root in roots.values() if root.state)
    return Survey(
        tree=clone.git.text("rev-parse", f"{commit}^{{tree}}"),
        settings=settings,
        error=error,
        roots={root.name: root for root in with_policy_digests(roots.values(), tree)},
        has_workflow=WORKFLOW_PATH in tree.files,
        states_in_common=frozenset(state for state, users in states.items() if users > 1),
    )


def _last_readable(clone: Clone, tip: str) -> Settings:
    """From history and not from memory, so that it does not depend on which pushes the bot saw.

    Settings that only name a directory which is gone still count: older ones could be laxer.
    """
    for commit in clone.git.text("rev-list", "--first-parent", tip, "--", *SETTINGS_PATHS).split():
        with suppress(SettingsError):
            return read_settings(clone.tree(commit))
    return Settings()


def propose(
    clone: Clone,
    tip: str,
    head: str,
    trusted: Settings,
    tip_is_valid: bool,
    states_in_common: Collection[str],
    public: bool = False,
) -> Proposal:
    merged = clone.git.merge(tip, head)
    if isinstance(merged, list):
        return Proposal(conflicts=tuple(merged) or ("(a directory)",))
    base = clone.tree(tip)
    merge = base.at(merged)
    # Broken settings on the default branch are not held against a pull request that leaves them alone.
    edited = any(base.files.get(path) != merge.files.get(path) for path in SETTINGS_PATHS)
    # Nothing can be planned until the workflow is merged, so the settings that come with it select no root.
    installs = WORKFLOW_PATH not in base.files and WORKFLOW_PATH in merge.files
    first = installs and not clone.git.text("rev-list", "-1", "--first-parent", tip, "--", WORKFLOW_PATH)
    has_rules = (installs and not first) or any(
        path in base.files for path in (WORKFLOW_PATH, *SETTINGS_PATHS)
    )
    try:
        proposed = read_settings(merge).for_visibility(public) if edited else trusted
        change = Change(IndexedTree(base), merge, trusted, proposed, by_files=installs)
        if edited or tip_is_valid:
            change.after.check()
        selected = [each.selected for each in change.reached]
    except SettingsError as error:
        return Proposal(tree=merged, error=error)
    roots = with_policy_digests((each.root for each in selected), base)
    return Proposal(
        tree=merged,
        selected=tuple(replace(each, root=root) for each, root in zip(selected, roots, strict=True)),
        rule_edits=rule_edits(read_rulebook(change, WORKFLOW_PATH, first_workflow=first))
        if has_rules
        else (),
        shared_states=change.shared_states(states_in_common),
        unread=change.unread,
        readers=tuple(with_policy_digests(change.readers, base)),
    )


def orphaned(clone: Clone, tip: str, head: str, root: Root, vanished: tuple[str, ...]) -> set[str]:
    """Of the addresses that a plan's refresh did not find, those whose provider the merge would edit."""
    base = clone.tree(tip)
    blame = Blame(Report(outcome=Outcome.CHANGES), root, base.at(str(clone.git.merge(tip, head))), base)
    return {address for address in vanished if blame.provider_edits(address)}


def pull_plans(
    clone: Clone,
    tip: str,
    head: str,
    roots: Sequence[Reviewed],
    links: Links,
    comment_bytes: int,
    others: Sequence[Reviewed] = (),
    for_page: bool = False,
) -> tuple[Output, str, list[bytes]]:
    """One environment's plan check, and its part of the comment and the page. Previews rest on `others`."""
    # Merged again, since the clone may be a newer one than that which made the proposal.
    reviews = _reviews(clone, str(clone.git.merge(tip, head)), roots, head, others)
    pieces = _packed(roots, reviews, links) if for_page else []
    return plan_output(reviews, links), plan_markdown(reviews, links, comment_bytes), pieces


def release_plans(
    clone: Clone, checkout: Checkout, roots: Sequence[Reviewed], links: Links, max_bytes: int, for_page: bool
) -> tuple[str, list[bytes]]:
    revision = str(clone.git.merge(checkout.commit, checkout.merge)) if checkout.merge else checkout.commit
    reviews = _reviews(clone, revision, roots, checkout.merge)
    return plan_markdown(reviews, links, max_bytes), _packed(roots, reviews, links) if for_page else []


def untraced_plans(roots: Sequence[Reviewed], links: Links) -> list[bytes]:
    """For the page, without a clone."""
    return _packed(roots, [review_untraced(each.report, each.root, each.upcoming) for each in roots], links)


def _packed(roots: Sequence[Reviewed], reviews: Sequence[RootReview], links: Links) -> list[bytes]:
    return whole_plan.pack(
        [(e.plan, e.root, review) for e, review in zip(roots, reviews, strict=True)], links
    )


def _reviews(
    clone: Clone, revision: str, roots: Sequence[Reviewed], head: str | None, others: Sequence[Reviewed] = ()
) -> list[RootReview]:
    """With `head`, the lines are those of that commit's files."""
    every = [*roots, *others]
    planned, folders = clone.tree(revision), _traced_folders(every)
    # Trees made with `at` share the files that they have read, but are listed at once.
    tree_of = planned.at if folders else clone.tree
    bases = {commit: tree_of(commit) for commit in clone.present({each.base for each in every if each.base})}
    shown = tree_of(head) if head else None
    # In one batch for each tree, where each root would ask for its own.
    for tree in filter(None, [planned, *bases.values(), shown] if folders else []):
        tree.read(
            path for path in tree.files if path.endswith(_SOURCES) and (dirname(path) or ".") in folders
        )
    sources = Sources(
        planned,
        {e.root.name: Source(e.root, e.report, bases.get(e.base or ""), e.upcoming) for e in every},
    )
    return [
        review_root(
            each.report,
            each.root,
            planned,
            bases.get(each.base or ""),
            why=each.why,
            shown=shown,
            upcoming=each.upcoming,
            sources=sources,
        )
        for each in roots
    ]


def _traced_folders(roots: Sequence[Reviewed]) -> set[str]:
    """Those with the source of the roots that have something to annotate."""
    folders: set[str] = set()
    read = {upcoming.read.root for each in roots for upcoming in each.upcoming}
    for each in roots:
        destroys = any(change.destructive for change in each.report.changes)
        if destroys or each.report.violations or each.upcoming or each.root.name in read:
            # A unit includes files from the folders above it.
            above = PurePosixPath(each.root.dir).parents if each.root.terragrunt else ()
            folders.update([each.root.dir, *each.root.modules, *map(str, above)])
    return folders
