"""What needs a provider that the tests do not have, a report that no real plan gives, or settings."""

import pickle

import pytest
from msgspec.structs import replace

from plangate.config.rules import ReviewOptions
from plangate.review.report.model import plain
from plangate.source.blame import functions, sides
from plangate.terraform.report import Action, Change, Diagnostic, Outcome, Report
from tests.blame.cases import read_cases
from tests.blame.reviewing import report_of, review, write
from tests.support.corpus import PLANS

LAB = PLANS / "lab"


def corpus_report(name):
    return report_of((PLANS / name / "plan.json").read_bytes())


def replacing(*addresses, path=("triggers_replace",)):
    changes = (
        Change(
            address=address, action=Action.REPLACE, digest=address, replace_paths=(path,), values_omitted=True
        )
        for address in addresses
    )
    return Report(outcome=Outcome.CHANGES, changes=tuple(changes))


def blamed(folder, report, diff):
    """Checks the first finding against the diff's marks."""
    (case,) = read_cases(f"== case\n--- main.tf{diff}")
    for side in ("base", "head"):
        case.write(side, folder / side)
    finding = review(report, folder).findings[0]
    assert [place and str(place) for place in (finding.at, finding.cause)] == [
        case.expected(kind, "") for kind in ("at", "cause")
    ]
    return plain(finding.sentence)


def test_the_lab_has_one_annotation_on_the_attribute_and_one_on_the_edit():
    found = review(corpus_report("lab"), LAB)
    sentence = "`var.replicas` feeds `content`, which forces `local_file.config` to be replaced"
    assert [plain(finding.sentence) for finding in found.findings] == [sentence]
    assert [(a.path, a.start_line, a.title) for a in found.annotations] == [
        ("main.tf", 27, "Replaces local_file.config"),
        ("main.tf", 22, "This edit replaces local_file.config"),
    ]
    attribute, edit = (annotation.message for annotation in found.annotations)
    assert attribute.startswith("Forces replacement: content.replicas 2 -> 3\n\nThe old object is destroyed")
    assert attribute.endswith(f"{sentence}.\nThe cause is at main.tf:22.")
    assert edit == f"{sentence}.\nIt takes effect at main.tf:27.\nForces replacement: content.replicas 2 -> 3"
    assert pickle.loads(pickle.dumps(found)) == found


def test_without_a_base_nothing_is_said_about_edits():
    (finding,) = review(corpus_report("lab"), LAB, base=None).findings
    assert (str(finding.at), finding.cause) == ("main.tf:27", None)
    assert plain(finding.sentence) == "A change of `content` forces `local_file.config` to be replaced"


def test_instances_with_one_cause_share_their_annotations():
    found = review(corpus_report("count_shrink"), PLANS / "count_shrink")
    assert [a.title for a in found.annotations] == ["Destroys 2 resources", "This edit destroys 2 resources"]


def test_create_first_is_said():
    found = review(corpus_report("create_before_destroy"), PLANS / "create_before_destroy")
    assert all("created first" in annotation.message for annotation in found.annotations)
    assert found.findings[0].change.address == "terraform_data.key"


def test_a_block_that_is_named_beside_its_attribute_is_passed_over(tmp_path):
    """The tls provider gives both paths."""
    report = replacing("vm.x")
    change = replace(report.changes[0], replace_paths=(("subject", 0, "country"), ("subject",)))
    blamed(tmp_path, replace(report, changes=(change,)), """
 resource "vm" "x" {
-  subject { country = "NL" }
+  dynamic "subject" {
+    for_each = ["a"]
+    content {
+      country = "BE" @at @cause
+    }
+  }
 }""")  # fmt: skip


def test_a_dynamic_block_in_a_real_plan(tmp_path):
    blamed(tmp_path, corpus_report("aws_nested_block"), """
 locals {
   encryption = [{
-    note = "old"
+    note = "new"
-    kind = "AES256"
+    kind = "KMS" @cause
   }]
 }
 resource "aws_ecr_repository" "images" {
   dynamic "encryption_configuration" {
     for_each = local.encryption
     iterator = it
     content {
       kms_key         = null
       encryption_type = it.value.kind @at
     }
   }
 }""")  # fmt: skip


BLOCKS = {
    "the second of two": (("disk", 1, "size"), """
 resource "vm" "x" {
   disk {
-    size = 1
+    size = 2
   }
   disk {
-    size = 10
+    size = 20 @at @cause
   }
 }"""),
    "a dynamic one after a static one": (("disk", 2, "size"), """
 locals {
   disks = {
-    a = 1
+    a = 2
-    b = 10
+    b = 20 @cause
   }
 }
 resource "vm" "x" {
   disk { size = 5 }
   dynamic "disk" {
     for_each = local.disks
     content {
       size = disk.value @at
     }
   }
 }"""),
    "a set of blocks": (("disk",), """
 resource "vm" "x" {
   disk { size = 1 }
   disk { @at
-    size = 10
+    size = 20 @cause
   }
 }"""),
    "a dynamic one that is turned on": (("disk",), """
 variable "wanted" {
-  default = false
+  default = true @cause
 }
 resource "vm" "x" {
   dynamic "disk" { @at
     for_each = var.wanted ? [1] : []
     content { size = 1 }
   }
 }"""),
    "a dynamic one over what is unknown": (("disk", 3, "kind"), """
 variable "disks" {}
 resource "vm" "x" {
   dynamic "disk" {
     for_each = var.disks
     content {
-      size = disk.value
+      size = disk.value * 2
-      kind = "hdd"
+      kind = "ssd" @at @cause
     }
   }
 }"""),
    "dynamic inside dynamic": (("disk", 0, "part", 1, "size"), """
 locals {
   disks = [{ parts = [
     1,
-    2,
+    3, @cause
   ] }]
 }
 resource "vm" "x" {
   dynamic "disk" {
     for_each = local.disks
     content {
       dynamic "part" {
         for_each = disk.value.parts
         content { size = part.value } @at
       }
     }
   }
 }"""),
    "one that has no index": (("disk", "size"), """
 resource "vm" "x" {
   disk {
-    size = 1
+    size = 2 @at @cause
   }
 }"""),
    "a deleted one": (("disk", 0, "size"), """
 resource "vm" "x" { @at
   name = "x" @cause
-  disk {
-    size = 1
-  }
 }"""),
    "a new one": (("disk", 0, "size"), """
 resource "vm" "x" {
+  disk {
+    size = 1 @at @cause
+  }
 }"""),
    "an override replaces all": (("disk", 0, "size"), """
 resource "vm" "x" {
   disk { size = 1 }
 }
--- override.tf
+resource "vm" "x" {
+  disk { size = 2 } @at @cause
+}"""),
    "json": (("disk", 0, "size"), """
 locals {}
--- vm.tf.json
 {"resource": {"vm": {"x": {
   "disk": {
-    "size": 1
+    "size": 2 @at @cause
   }
 }}}}"""),
}  # fmt: skip


@pytest.mark.parametrize("name", BLOCKS)
def test_nested_blocks(name, tmp_path):
    path, diff = BLOCKS[name]
    blamed(tmp_path, replacing("vm.x", path=path), diff)


@pytest.mark.parametrize(
    "arguments",
    [
        '-  version = "1.0"\n+  version = "2.0" @cause\n-  owner = "a"\n+  owner = "b"',
        "-  size = 1\n+  size = 7 @cause",
        '-  owner = "a"\n+  owner = "b"\n-  triggers_replace = "x"\n+  triggers_replace = "y" @cause',
        '-  owner = "a"\n+  owner = "b"\n-  size = 1\n+  size = 7',
    ],
    ids=["its version", "the only edit", "the same name", "no evidence"],
)
def test_a_remote_module(arguments, tmp_path):
    diff = f'\n module "cache" {{ @at\n   source = "acme/cache/aws"\n{arguments}\n }}'
    sentence = blamed(tmp_path, replacing("module.cache.terraform_data.cluster"), diff)
    assert ("no one edit here explains it" in sentence) == ("@cause" not in arguments)


def test_a_remote_module_s_argument_whose_value_is_in_the_plan(tmp_path):
    report = corpus_report("remote_module")
    old, new = (
        side.fields["triggers_replace"] for side in (report.changes[0].before, report.changes[0].after)
    )
    blamed(tmp_path, report, f"""
 module "cache" {{ @at
   source = "acme/cache/aws"
-  owner  = "ann"
+  owner  = "bob"
-  engine = "{old}"
+  engine = "{new}" @cause
 }}""")  # fmt: skip


def test_a_file_that_cannot_be_read_is_not_taken_for_an_edit(tmp_path):
    sentence = blamed(tmp_path, replacing("terraform_data.x"), """
-locals {
 resource "terraform_data" "x" {
   triggers_replace = 1 @at
 }""")  # fmt: skip
    assert sentence.endswith("the source could not be followed to an edit")


def test_an_expression_that_cannot_be_read_is_not_called_innocent(tmp_path):
    diff = '\n locals { a = 1 + }\n resource "t" "x" { triggers_replace = local.a } @at'
    assert blamed(tmp_path, replacing("t.x"), diff).endswith("the source could not be followed to an edit")


def test_out_of_time_the_attribute_is_still_marked(monkeypatch):
    monkeypatch.setattr(sides, "MAX_SECONDS", -1)
    (finding,) = review(corpus_report("lab"), LAB).findings
    assert (str(finding.at), finding.cause) == ("main.tf:27", None)
    assert "could not be followed" in plain(finding.sentence)


@pytest.mark.parametrize(
    "doubled", ['"${X}${X}"', "[X, X]", "flatten([X, X])", "concat([X], [X])", "{ a = X, b = X }"]
)
def test_a_value_that_doubles_forty_times(doubled, tmp_path, monkeypatch):
    monkeypatch.setattr(functions, "MAX_SIZE", 500)
    chain = "".join(f"   v{n + 1} = {doubled.replace('X', f'local.v{n}')}\n" for n in range(40))
    (case,) = read_cases(f"== c\n--- main.tf\n locals {{\n-  v0 = 1\n+  v0 = 2\n{chain} }}")
    for side in ("base", "head"):
        case.write(side, tmp_path / side)
        write(tmp_path / side, {"x.tf": 'resource "terraform_data" "x" { triggers_replace = local.v40 }'})
    (finding,) = review(replacing("terraform_data.x"), tmp_path).findings
    assert (str(finding.at), str(finding.cause)) == ("x.tf:1", "main.tf:2")


def test_cycles_end(tmp_path):
    blamed(tmp_path, replacing("t.x", "t.y"), """
 locals { a = local.a }
 module "m" { source = "./" }
 output "o" { value = module.m.o }
 resource "t" "y" { triggers_replace = t.x.id }
 resource "t" "x" { triggers_replace = [local.a, module.m.o, t.y.id] } @at
""")  # fmt: skip


def test_a_cascade_of_five_hundred(tmp_path):
    rest = "".join(f'resource "t" "r{n + 1}" {{ triggers_replace = t.r{n}.id }}\n' for n in range(500))
    for side in ("base", "head"):
        write(tmp_path / side, {"main.tf": f'resource "t" "r0" {{ triggers_replace = "{side}" }}\n{rest}'})
    found = review(replacing(*(f"t.r{n}" for n in range(500, -1, -1))), tmp_path)
    assert {str(finding.cause) for finding in found.findings} == {"main.tf:1"}
    assert found.annotations[0].title == "This edit replaces 501 resources"


def test_line_endings_and_a_linked_file(tmp_path):
    for side, ending in (("base", "\n"), ("head", "\r\n")):
        text = (LAB / side / "main.tf").read_text().replace("\n", ending)
        write(tmp_path / side, {"shared/main.tf": "\ufeff" * (side == "head") + text})
        (tmp_path / side / "main.tf").symlink_to("shared/main.tf")
    (finding,) = review(corpus_report("lab"), tmp_path).findings
    assert (str(finding.at), str(finding.cause)) == ("shared/main.tf:27", "shared/main.tf:22")


def test_lines_are_moved_to_the_pull_request_s_own_commit(tmp_path):
    for side, source, above in (("base", "base", 3), ("head", "head", 3), ("shown", "head", 0)):
        write(
            tmp_path / side, {"main.tf": "# merged since\n" * above + (LAB / source / "main.tf").read_text()}
        )
    problem = Diagnostic(severity="error", stage="plan", summary="Bad", path="main.tf", line=14, end_line=15)
    found = review(replace(corpus_report("lab"), diagnostics=(problem,)), tmp_path, shown="shown")
    assert [(a.start_line, a.end_line) for a in found.annotations] == [(11, 12), (27, 27), (22, 22)]


def test_diagnostics_are_on_their_lines_and_a_misformatted_file_on_its_first():
    diagnostics = (
        Diagnostic(
            severity="warning", stage="plan", summary="Old", detail="Use new.", path="main.tf", line=4
        ),
        Diagnostic(severity="error", stage="fmt", summary="Not formatted", path="dev.tfvars"),
        Diagnostic(severity="error", stage="init", summary="Nowhere"),
        Diagnostic(severity="error", stage="plan", summary="Generated", path="not-in-git.tf", line=1),
    )
    found = review(Report(outcome=Outcome.FAILED, diagnostics=diagnostics), LAB)
    assert [(a.path, a.start_line, a.annotation_level, a.message) for a in found.annotations] == [
        ("dev.tfvars", 1, "failure", "Not formatted"),
        ("main.tf", 4, "warning", "Use new."),
    ]


@pytest.mark.parametrize(("name", "level"), [("errored", "failure"), ("check_failed", "warning")])
def test_a_failed_condition_is_marked_though_the_plan_gives_no_line(name, level):
    annotation = review(corpus_report(name), PLANS / name).annotations[0]
    line = (PLANS / name / "head" / annotation.path).read_text().split("\n")[annotation.start_line - 1]
    assert (line.split()[0], annotation.annotation_level) == ("condition", level)


def test_what_is_protected_or_holds_data_comes_first_and_what_is_allowed_last():
    names = [
        "terraform_data.cache",
        "terraform_data.plain",
        "acme_ledger.a",
        "google_sql_database.b",
        "vm.kept",
    ]
    options = ReviewOptions(protect=("vm.*",), allow_destroy=("*.cache", "vm.*"), data_resources=("acme_*",))
    found = review(replacing(*names), LAB, review=options).findings
    assert [(f.change.address, [advice.kind for advice in f.advice][:-1]) for f in found] == [
        ("vm.kept", ["protected"]),
        ("acme_ledger.a", ["holds_data"]),
        ("google_sql_database.b", ["holds_data"]),
        ("terraform_data.plain", []),
        ("terraform_data.cache", ["allowed"]),
    ]


def test_p7_annotations_fit_and_keep_names_on_one_line(tmp_path):
    write(tmp_path / "head", {"main.tf": 'resource "t" "x" { triggers_replace = 1 }'})
    keys = [f"{n}\x1b[31m\u202e{'日' * 3_000}" for n in range(40)]
    for addresses in (keys[:1], keys):
        (annotation,) = review(
            replacing(*(f't.x["{key}"]' for key in addresses)), tmp_path, base=None
        ).annotations
        assert len(annotation.title.encode()) <= 255
        for text in (annotation.title, annotation.message, annotation.raw_details or ""):
            assert len(text.encode()) <= 65_535
            assert text.replace("\n", "").isprintable()
