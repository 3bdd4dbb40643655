"""An acknowledgement is tied to an edit's digest, so edits that differ must not share one."""

from plangate.policy.rule_edits import Edited, Scope, rule_edits
from plangate.source.rulebook import EnvironmentRules, RootRules, Rulebook, Sides
from tests.policy.plans import root

SAME = Sides({}, {})


def edit_of(top=SAME, app=SAME, moves=("dev", "dev"), **rules):
    environments = {
        name: EnvironmentRules(*[root(name).environment] * 2, rules.get(name, SAME), exists=True)
        for name in ("dev", "test", "prod")
    }
    book = Rulebook(top=top, environments=environments, roots=[RootRules("app", *moves, app)])
    return rule_edits(book)[0]


def test_p3_a_default_that_every_environment_already_overrides_with_it_is_no_edit():
    own = Sides({"approval": "none"}, {"approval": "none"})
    dev = EnvironmentRules(*[root().environment] * 2, own, exists=True)
    top = Sides({"approval": "required"}, {"approval": "none"})
    assert rule_edits(Rulebook(top=top, environments={"dev": dev})) == ()
    # An environment with no roots yet still has rules that the default can loosen.
    assert rule_edits(Rulebook(top=top, environments={"dev": dev, "prod": dev._replace(rules=top)}))


def test_p3_an_edit_of_other_values_or_in_another_place_has_another_digest():
    edits = [edit_of(moves=pair) for pair in [("dev", "test"), ("dev", "prod"), ("test", "prod")]]
    for before, after in [("1h", "2h"), ("1h", "3h"), ("4h", "3h")]:
        sides = Sides({"plan_max_age": before}, {"plan_max_age": after})
        found = [
            edit_of(app=sides),
            edit_of(prod=sides),
            edit_of(top=sides, prod=sides),
            edit_of(top=sides, test=sides),
            edit_of(app=sides, moves=("dev", "prod")),
        ]
        assert [each.scope for each in found] == [
            Scope.ROOTS,
            Scope.ENVIRONMENTS,
            *[Scope.REPOSITORY] * 2,
            Scope.ROOTS,
        ]
        assert [each.edited for each in found] == [*[Edited.VALUE] * 4, Edited.MOVE]
        edits += found
    assert len({each.digest for each in edits}) == len(edits)
