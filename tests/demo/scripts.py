"""What sets each story apart."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.demo.hotfix import create_shop
from tests.demo.layers import create_layers
from tests.support.lab import create_lab

GATE = "plangate"
HOLD = "plangate hold -e prod The sale runs until Monday"
RELEASE = "plangate release -e prod --now Checkout is down"

# A move is what `Place.act` takes.
ACKNOWLEDGE_AND_MERGE = (
    ("writer", "Merge"),
    ("reader", "Acknowledge", GATE),
    ("writer", "Acknowledge", GATE),
    ("writer", "Merge"),
)


@dataclass(frozen=True)
class Script:
    create: Callable
    open_pull: Callable
    # What the story's own file on disk has at the end.
    ending: str
    # The roots in the order in which they are applied, each after its own approval.
    roots: tuple[str, ...]
    environment: str = "dev"
    steps: tuple[str, ...] = ("Plan", "Acknowledge", "Merge", "Approve", "Apply")
    # What is played unattended, up to the first approval.
    moves: tuple[tuple[str, ...], ...] = ACKNOWLEDGE_AND_MERGE
    danger: str = "This one-line change replaces a resource"


STORIES = {
    "replicas": Script(create_lab, lambda lab: lab.scale(3), '"replicas":3', ("lab",)),
    "layers": Script(
        create_layers,
        lambda layers: layers.move("10.0.2.0/24"),
        '"subnet":"10.0.2.0/24"',
        ("network", "database"),
        danger="This edit to `network` replaces a database in another root",
    ),
    "hotfix": Script(
        create_shop,
        lambda shop: shop.fix(),
        '"timeout_seconds":30',
        ("prod",),
        environment="prod",
        steps=("Plan", "Hold", "Merge", "Release", "Approve", "Apply"),
        moves=(
            ("reader", "Comment", HOLD),
            ("writer", "Comment", HOLD),
            ("writer", "Merge"),
            ("writer", "Comment", "plangate release -e prod --now"),
            ("writer", "Comment", RELEASE),
        ),
    ),
}
