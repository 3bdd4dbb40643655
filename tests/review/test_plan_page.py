import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plangate.review.output import MAX_TEXT_BYTES, Annotation
from plangate.review.report.diff import render_report
from plangate.review.report.model import Advice, Code, Finding, RootReview
from plangate.review.report.page_lines import Links
from plangate.review.report.plan_summary import plan_markdown, plan_output
from plangate.source.location import Location
from plangate.source.root import Reason
from plangate.terraform.report import Action, Change, Diagnostic, Outcome, Report
from plangate.terraform.values import Fields
from tests.support.corpus import CASES, Case
from tests.support.plans import Rendered, hostile, read, seeded

SITE = "https://github.test/o/r/"
LINKS = Links(head=SITE + "blob/head", base=SITE + "blob/base", run=SITE + "actions/runs/1")
OUR_TAGS = {"p", "br", "strong", "h4", "ul", "li", "a", "code", "span", "pre", "details", "summary"}


def reviewed(report, name="dev", why="main.tf", annotations=(), **finding):
    findings = tuple(
        Finding(change=change, sentence=(Code(change.address), " has to go"), **finding)
        for change in report.changes
        if change.destructive
    )
    return RootReview(
        name=name,
        dir=name,
        why=Reason("{} changed", why),
        report=report,
        findings=findings,
        annotations=annotations,
    )


def of_case(name, **more):
    return reviewed(read(Case(name).plan.read_bytes()), **more)


def changing(action, count=1, size=10):
    after = Fields({"a": "é" * size})
    changes = (
        Change(address=f"a_{action}.n{n}", action=action, digest="", after=after) for n in range(count)
    )
    return Report(outcome=Outcome.CHANGES, changes=tuple(changes))


def test_the_lab():
    review = of_case("lab", at=Location("main.tf", 27, 30), cause=Location("main.tf", 22, 22))
    output = plan_output([review], LINKS)
    assert output.title == "1 to replace"
    assert "# forces replacement" in output.text
    for markdown in (output.summary, plan_markdown([review], LINKS, 10_000)):
        for fact in (
            "-/+ local_file.config",
            "replicas 2 -> 3",
            "Plan: 1 to add, 0 to change, 1 to destroy.",
        ):
            assert fact in markdown
        assert "Selected because `main.tf` changed." in markdown
        assert Rendered(markdown).links == [LINKS.head + "/main.tf#L22", LINKS.head + "/main.tf#L27-L30"]


@pytest.mark.parametrize(
    ("case", "title"),
    [
        ("no_changes", "No changes"),
        ("moved", "1 to move"),
        ("output_only", "3 outputs to change"),
        ("forget", "1 to destroy, 1 to forget"),
        ("import", "1 to replace, 2 to import"),
        ("drift", "1 to change, 1 to add"),
        ("errored", "Plan failed, 1 to replace"),
    ],
)
def test_titles(case, title):
    assert plan_output([of_case(case)], Links()).title == title


@pytest.mark.parametrize("case", CASES, ids=str)
def test_p4_no_output_has_a_secret_and_each_names_all_that_is_destroyed(case):
    review = of_case(case.name)
    output = plan_output([review], LINKS)
    pages = [Rendered(m).text for m in (output.summary, output.text, plan_markdown([review], LINKS, 60_000))]
    for text in [*pages, render_report(review.report)]:
        assert [d for d in case.expected["destructive"] if d["address"] not in text] == []
        everything = text + msgspec.json.encode(review.report).decode()
        assert [secret for secret in case.expected["secrets"] if secret in everything] == []


def test_errors_and_caveats_are_told_beside_the_plan():
    error = Diagnostic(severity="error", stage="fmt", summary="Not formatted", path="main.tf", line=3)
    report = msgspec.structs.replace(changing(Action.CREATE), diagnostics=(error,), ephemeral_state=True)
    output = plan_output([reviewed(report)], Links())
    assert output.title == "1 to add, 1 error"
    text = Rendered(output.summary).text
    assert "Error: Not formatted (main.tf:3)" in text
    assert "lost when the job ends" in text


@st.composite
def hostile_reviews(draw):
    a, b, c = draw(hostile), draw(hostile), draw(hostile)
    change = Change(
        address=draw(st.sampled_from([a, "a_thing.x"])),
        action=draw(st.sampled_from(Action)),
        digest=a,
        deposed=b,
        reason=c,
        previous_address=c,
        import_id=a,
        replace_paths=((b,),),
        before=Fields({b: a}),
        after=Fields({b: c}),
    )
    diagnostic = Diagnostic(severity="error", stage="plan", summary=a, detail=b, path=c, line=1, address=a)
    report = Report(outcome=Outcome.CHANGES, changes=(change,), drift=(change,), diagnostics=(diagnostic,))
    advice = (Advice(kind="rename", text=("Use ", Code(b), "."), snippet=c),)
    return reviewed(report, name=b, why=c, at=Location(a, 1, 1), removed=Location(b, 1, 2), advice=advice)


@seeded
@given(st.lists(hostile_reviews(), min_size=1, max_size=2), st.integers(400, 6_000))
def test_p7_a_hostile_report_stays_text_however_it_is_cut(reviews, max_bytes):
    output = plan_output(reviews, LINKS)
    short = plan_markdown(reviews, LINKS, max_bytes)
    assert len(short.encode()) <= max_bytes
    for markdown in (output.summary, output.text, short):
        page = Rendered(markdown + "\n\nThe end")
        assert set(page.tags) <= OUR_TAGS
        assert page.prose.endswith("The end\n") and not page.open
        assert all(target.startswith(SITE) and "/../" not in target for target in page.links)
        assert not re.search(r"@|#\d", page.prose)
    for line in render_report(reviews[0].report).splitlines():
        assert line.isprintable() or "\t" in line
        assert not line.lstrip().startswith("::") and "##[" not in line


@settings(seeded, max_examples=60)
@given(st.integers(1, 30), st.integers(0, 40), st.integers(1, 3_000), st.integers(400, 30_000))
def test_the_least_dangerous_goes_first_and_never_the_counts(doomed, harmless, size, max_bytes):
    reviews = [reviewed(changing(Action.CREATE, 2, size), f"new{n}") for n in range(harmless)]
    reviews.append(reviewed(changing(Action.DELETE, doomed, size), "old"))
    markdown = plan_markdown(reviews, LINKS, max_bytes)
    assert len(markdown.encode()) <= max_bytes
    assert f"Plan: {2 * harmless} to add, 0 to change, {doomed} to destroy." in markdown
    listed = markdown.count("`- a_delete.")
    if listed < doomed:
        assert f"{doomed - listed} destructive change" in markdown
        assert "a_create" not in markdown


def test_two_thousand_roots_fit_with_the_worst_on_top():
    def marks(level, path):
        return (
            Annotation(
                path=path, start_line=1, end_line=1, annotation_level=level, title="é" * 300, message="m"
            ),
        )

    reviews = [
        reviewed(changing(Action.REPLACE), f"r{n}", annotations=marks("warning", f"r{n}"))
        for n in range(1_998)
    ]
    error = Diagnostic(severity="error", stage="init", summary="No backend")
    reviews.append(reviewed(Report(outcome=Outcome.FAILED, diagnostics=(error,)), "broken"))
    reviews.append(
        reviewed(changing(Action.DELETE), "db", annotations=marks("failure", "db"), holds_data=True)
    )
    output = plan_output(reviews, LINKS)
    assert output.title == "1 plan failed, 1 to destroy, 1,998 to replace"
    assert all(60_000 < len(part.encode()) <= MAX_TEXT_BYTES for part in (output.summary, output.text))
    assert re.findall(r"#### Root `(\w+)`", output.summary)[:3] == ["db", "broken", "r0"]
    assert "`a_delete.n0` has to go" in output.summary and "No backend" in output.summary
    assert (len(output.annotations), output.annotations[0].path) == (100, "db")
    assert len(output.annotations[0].title.encode()) <= 255
    assert "1,899 annotations left out" in output.summary
