import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plangate.policy.command_syntax import read_command
from plangate.policy.commands import Command, MistakeKind, Verb


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("plangate plan", Command(Verb.PLAN)),
        ("Plangate Apply.", Command(Verb.APPLY)),
        ("\ufeff\r\n  `plangate  ack`  \r\n", Command(Verb.ACKNOWLEDGE)),
        ("> earlier words\n\n/plangate\u00a0unlock", Command(Verb.UNLOCK)),
        ("`plangate plan -p X`", Command(Verb.PLAN, projects=("X",))),
        ("Xtf plan", Command(Verb.PLAN, "xtf")),
        ("plangate", Command(Verb.HELP)),
        ("atlantis --help", Command(Verb.HELP, "atlantis")),
        ("plangate apply -h", Command(Verb.HELP)),
        ("plangate -h", Command(Verb.HELP)),
        ("atlantis apply --help", Command(Verb.HELP, "atlantis")),
        (" > earlier words\nplangate override a\0b", Command(Verb.OVERRIDE, reason="a\ufffdb")),
        (r"""plangate plan -p "a\"b" -p 'c\"d/'""", Command(Verb.PLAN, projects=('a"b', 'c\\"d/'))),
        ("plangate plan -- -destroy -target a.b", Command(Verb.PLAN, arguments=("-destroy", "-target=a.b"))),
        (
            "plangate plan \u2014dir \u201c./my app/\u201d \u2013W dev",
            Command(Verb.PLAN, dirs=("my app",), workspaces=("dev",)),
        ),
        (
            "plangate apply -p=a -p 'b c' -e `prod`",
            Command(Verb.APPLY, projects=("a", "b c"), environments=("prod",)),
        ),
        ("atlantis apply --auto-merge-disabled --verbose", Command(Verb.APPLY, "atlantis", automerge=False)),
        ("atlantis apply --auto-merge-method Squash", Command(Verb.APPLY, "atlantis", merge_method="squash")),
        (
            "plangate plan -d . \u2014 -target=a.b[\u201cx y\u201d] --replace "
            "'module.m[0].c.d[\"k\"]' -destroy",
            Command(
                Verb.PLAN,
                dirs=(".",),
                arguments=('-target=a.b["x y"]', '-replace=module.m[0].c.d["k"]', "-destroy"),
            ),
        ),
        (
            "plangate override It's down.\r\nSee the call.",
            Command(Verb.OVERRIDE, reason="It's down. See the call."),
        ),
        ("plangate waive.", Command(Verb.WAIVE)),
        ("plangate waive -h", Command(Verb.HELP)),
        ("plangate waive \u2014 it's a one-off", Command(Verb.WAIVE, reason="it's a one-off")),
        (
            "plangate waive -d \u201cmy app\u201d --env=prod Ann's call,\r\nat -5 degrees",
            Command(Verb.WAIVE, dirs=("my app",), environments=("prod",), reason="Ann's call, at -5 degrees"),
        ),
        (
            "atlantis approve_policies -p a --policy-set costs --verbose",
            Command(Verb.WAIVE, "atlantis", projects=("a",), policy_sets=("costs",)),
        ),
        (
            "atlantis approve_policies --clear-policy-approval -w dev",
            Command(Verb.UNWAIVE, "atlantis", workspaces=("dev",)),
        ),
        (
            "atlantis state rm -d x a.b a.c",
            Command(Verb.STATE_RM, "atlantis", dirs=("x",), arguments=("a.b", "a.c")),
        ),
        (
            "plangate hold -e prod It's Friday",
            Command(Verb.HOLD, environments=("prod",), reason="It's Friday"),
        ),
        ("plangate hold\r\nUntil Monday.", Command(Verb.HOLD, reason="Until Monday.")),
        ("plangate release.", Command(Verb.RELEASE)),
        ("plangate release --now outage", Command(Verb.RELEASE, now=True, reason="outage")),
        (
            "plangate release \u2014now -e prod \u201cINC-7\u201d",
            Command(Verb.RELEASE, environments=("prod",), now=True, reason="\u201cINC-7\u201d"),
        ),
        (
            "plangate release -d x -- -replace=a.b[\u201cx y\u201d] -replace 'a.c' it hangs",
            Command(
                Verb.RELEASE,
                dirs=("x",),
                arguments=('-replace=a.b["x y"]', "-replace=a.c"),
                reason="it hangs",
            ),
        ),
        ("plangate release -d x -- it hangs", Command(Verb.RELEASE, dirs=("x",), reason="it hangs")),
        ("plangate force-unlock 4f1c-a", Command(Verb.FORCE_UNLOCK, lock="4f1c-a")),
        (
            "plangate force-unlock -d x `acme/web` the runner died",
            Command(Verb.FORCE_UNLOCK, dirs=("x",), lock="acme/web", reason="the runner died"),
        ),
    ],
)
def test_commands_as_people_type_them(text, command):
    assert read_command(text) == command


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Looks good",
        "plangate is what found this",
        "Please run plangate apply",
        "Try this:\nplangate apply",
        "> plangate apply",
        "```\nplangate apply\n```",
        "~~~sh\n```\nplangate apply\n~~~",
        "    plangate apply",
        "\tplangate apply",
        "```plangate apply\n```",
        "plangate please rm that",
        "<!--\nplangate apply\n-->",
    ],
)
def test_what_is_no_command(text):
    assert read_command(text) is None


@pytest.mark.parametrize(
    ("text", "slip"),
    [
        ("plangate aply -d x", MistakeKind.UNKNOWN_COMMAND),
        ("plangate discard", MistakeKind.UNKNOWN_COMMAND),
        ("plangate apply -x prod", MistakeKind.UNKNOWN_FLAG),
        ("plangate apply -dprod", MistakeKind.UNKNOWN_FLAG),
        ("plangate apply - d prod", MistakeKind.UNKNOWN_FLAG),
        ("plangate apply -- -target=a.b", MistakeKind.UNKNOWN_FLAG),
        ("plangate unlock -d x", MistakeKind.UNKNOWN_FLAG),
        ("plangate apply -d", MistakeKind.BAD_VALUE),
        ('plangate apply -d ""', MistakeKind.BAD_VALUE),
        ("plangate apply -d -p x", MistakeKind.BAD_VALUE),
        ("plangate apply --auto-merge-method octopus", MistakeKind.BAD_VALUE),
        ("plangate apply prod", MistakeKind.STRAY_WORD),
        ("plangate apply -d 'x", MistakeKind.OPEN_QUOTE),
        ("plangate apply\n-d prod", MistakeKind.NOT_ALONE),
        ("plangate apply\n    -d prod", MistakeKind.NOT_ALONE),
        ("plangate plan -- -var x=1", MistakeKind.BAD_ARGUMENT),
        ("plangate plan -- -target=-chdir=/", MistakeKind.BAD_ARGUMENT),
        ("plangate plan -- -target='a.b; id'", MistakeKind.BAD_ARGUMENT),
        ("plangate plan -- destroy", MistakeKind.BAD_ARGUMENT),
        ("plangate plan - -destroy", MistakeKind.UNKNOWN_FLAG),
        ("plangate apply --auto-merge-disabled=false", MistakeKind.BAD_VALUE),
        ("plangate override", MistakeKind.NO_REASON),
        ("plangate waive it is fine -d prod", MistakeKind.FLAG_IN_REASON),
        ("plangate waive\n--dir=prod", MistakeKind.FLAG_IN_REASON),
        ("plangate waive - d prod", MistakeKind.FLAG_IN_REASON),
        ("plangate waive -dprod fine", MistakeKind.UNKNOWN_FLAG),
        ("plangate waive -d", MistakeKind.BAD_VALUE),
        ("atlantis approve_policies prod", MistakeKind.STRAY_WORD),
        ("plangate hold -e prod", MistakeKind.NO_REASON),
        ("plangate hold a freeze -e prod", MistakeKind.FLAG_IN_REASON),
        ("plangate hold --now a freeze", MistakeKind.UNKNOWN_FLAG),
        ("plangate release -e prod --now", MistakeKind.NO_REASON),
        ("plangate release -e prod outage --now", MistakeKind.FLAG_IN_REASON),
        ("plangate release -d x it hangs -- -replace=a.b", MistakeKind.FLAG_IN_REASON),
        ("plangate release -d x -- -target=a.b", MistakeKind.ONLY_REPLACE),
        ("plangate release -d x -- -destroy", MistakeKind.ONLY_REPLACE),
        ("plangate release -d x -- -replace=a.b;id", MistakeKind.BAD_ARGUMENT),
        ("plangate force-unlock -d x", MistakeKind.NO_LOCK),
        ("plangate force-unlock -d x $(id)", MistakeKind.NO_LOCK),
        ("plangate force-unlock -d x -- -state=y", MistakeKind.UNKNOWN_FLAG),
        ("plangate force-unlock 4f1c -d x", MistakeKind.FLAG_IN_REASON),
    ],
)
def test_a_mistake_carries_nothing_out(text, slip):
    command = read_command(text)
    assert (command.verb, command.mistake.kind) == (Verb.HELP, slip)


@pytest.mark.parametrize(
    ("text", "word", "nearest"),
    [
        ("aply", "aply", "apply"),
        ("plan --dri x", "--dri", "--dir"),
        ("plan -x", "-x", None),
        ("plan --x", "--x", None),
        ("plan --dx", "--dx", None),
        pytest.param(f"plan {'x' * 101}", "x" * 100, None, id="a long word"),
        ("plan prod", "prod", None),
        ("plan -d", "-d", None),
        ("plan --verbose=1", "--verbose=1", None),
        ("plan -- -var", "-var", None),
        ("apply --auto-merge-method x", "--auto-merge-method", None),
        ("waive fine -d prod", "-d", None),
    ],
)
def test_a_mistake_names_its_word_and_what_may_have_been_meant(text, word, nearest):
    command = read_command(f"atlantis {text}")
    assert (command.trigger, command.mistake.word, command.mistake.nearest) == ("atlantis", word, nearest)


@pytest.mark.parametrize(("verb", "start"), [(Verb.PLAN, "-d "), (Verb.WAIVE, "")])
def test_what_follows_the_verb_has_at_most_4000_characters(verb, start):
    longest = f"plangate {verb} {start.ljust(4000, 'x')}"
    assert read_command(longest).verb is verb
    assert read_command(f"{longest}x").mistake.kind is MistakeKind.NOT_ALONE


@settings(derandomize=True, max_examples=1500, deadline=None)
@given(st.integers(0, 8), st.integers(0, 2), st.text("-\u2014 dpew='\"`\n\\[]>x.", max_size=2))
def test_a_mistyped_flag_never_widens_an_apply(position, removed, typed):
    flags = "-d infra"
    flags = flags[:position] + typed + flags[position + removed :]
    command = read_command(f"plangate apply {flags}")
    if command and command.verb is Verb.APPLY:
        assert command.dirs or command.projects or command.environments or command.workspaces


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(
    st.lists(
        st.sampled_from(["-target", "-replace=", "-destroy", "a.b", '["', '"]', "--", " "])
        | st.text(max_size=3)
    )
)
def test_p7_only_three_kinds_of_argument_ever_reach_the_tool(pieces):
    command = read_command("plangate plan -- " + "".join(pieces))
    for argument in command.arguments:
        assert argument == "-destroy" or argument.startswith(("-target=", "-replace="))
        assert argument.isprintable()
