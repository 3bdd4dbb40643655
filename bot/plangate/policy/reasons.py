"""Why a release has a change that no pull request showed."""

from enum import StrEnum

from msgspec import Struct


class Why(StrEnum):
    # `names` has who asked for a replacement.
    ASKED = "asked"
    LEFT_OVER = "left_over"
    DRIFT = "drift"
    BEFORE_INSTALL = "before_install"
    APPLY_NEVER = "apply_never"
    LOST = "lost"
    RESTORED = "restored"
    DIRECT_PUSH = "direct_push"
    # The root was applied from a pull request that has not been merged.
    ABANDONED = "abandoned"
    INTERACTION = "interaction"
    # `names` has the roots that have been applied since.
    DEPENDENCY = "dependency"
    # `names` has the admin.
    OVERRIDDEN = "overridden"
    PAST_THE_GATE = "past_the_gate"
    STAND_INS = "stand_ins"


class Cause(Struct, frozen=True, omit_defaults=True):
    why: Why
    pulls: tuple[int, ...] = ()
    names: tuple[str, ...] = ()


class Explained(Struct, frozen=True):
    """Some of a root's changes. With several causes, the records do not tell which is behind which change."""

    causes: tuple[Cause, ...]
    digests: tuple[str, ...]
