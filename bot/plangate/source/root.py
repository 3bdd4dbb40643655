"""Roots, and how two commits differ in them."""

from typing import NamedTuple

from msgspec import Struct

from plangate.config.rules import Environment, ReviewOptions, RunOptions, Terragrunt
from plangate.terraform.outputs import Read
from plangate.terraform.report import Tool


class Root(Struct, frozen=True, kw_only=True):
    # Unique in the repository, and the same from commit to commit.
    name: str
    # Relative to the repository; "." is its top.
    dir: str
    environment: Environment
    tool: Tool = "terraform"
    # Exact, a constraint in Terraform's syntax, or None for any.
    version: str | None = None
    terragrunt: Terragrunt | None = None
    run: RunOptions = RunOptions()
    review: ReviewOptions = ReviewOptions()
    # Names of roots.
    depends_on: tuple[str, ...] = ()
    # The roots whose outputs it reads. With `depends_on` and `after`, they form no cycle.
    reads: tuple[Read, ...] = ()
    # The digest of everything in git that its plan depends on, its own settings included.
    inputs: str
    # The digest of its policies on the default branch. They judge a plan and are no input of it.
    policy_digest: str | None = None
    # The directories of its local modules, at any depth.
    modules: tuple[str, ...] = ()
    # The backend's type, or "cloud".
    backend: str | None = None
    # Equal for roots that share their state. None where that is not durable, or the files do not tell.
    state: str | None = None
    # Those of its Nx project.
    tags: tuple[str, ...] = ()
    # Why its directory is a root, as a clause. It is no input.
    why: str = ""

    @property
    def retired(self) -> bool:
        return self.run.destroy

    @property
    def uses(self) -> set[str]:
        """The names of the roots that it depends on or reads."""
        return {*self.depends_on, *(read.root for read in self.reads)}


class Reason(NamedTuple):
    """One plain phrase. A `{}` in its words stands for a name from the repository."""

    words: str
    name: str = ""

    def __str__(self) -> str:
        return self.words.replace("{}", self.name, 1) if self.name else self.words


class Selected(Struct, frozen=True, kw_only=True):
    """A root that a change reaches. A deleted one is given as it was before."""

    root: Root
    reason: Reason
    deleted: bool = False
    # For a deleted root, where its item of `roots` is, as `PATH:LINE`.
    item: str | None = None
    # For a retired root, the roots that stay and still depend on it.
    needed_by: tuple[str, ...] = ()

    @property
    def why(self) -> str:
        return str(self.reason)
