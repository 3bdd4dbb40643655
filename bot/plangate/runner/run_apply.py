"""Applies a saved plan. Nothing in here can make a new one."""

from collections.abc import Callable

from msgspec.structs import replace

from plangate.protocol.messages import Finished, Grant, Task
from plangate.runner import apply_secrets, bundle, frozen_values, log, plan_files, publish, unsaved_state
from plangate.runner.apply_progress import Progress, lock_id
from plangate.runner.checkout import remove
from plangate.runner.failures import Failure
from plangate.runner.leg import Leg
from plangate.runner.saved_plan import read_plan
from plangate.runner.stores import bundle_store
from plangate.runner.workdir import Workdir
from plangate.runner.workdir_factory import open_workdir
from plangate.terraform.report import Outcome, Report

_HALVES = {
    "delete": "was destroyed, and its replacement is not complete",
    "create": "was replaced, and the old object is still there",
}


def apply_root(
    leg: Leg, task: Task, grant: Grant, start: Callable[[], object], leftovers: tuple[str, ...] = ()
) -> Finished:
    """`start` is called once all is verified. If it raises, nothing is applied and the error is passed on."""
    root = open_workdir(leg, task, "apply")
    deleted: list[str] = []
    progress = lock = unsaved = None
    unknown = apply_secrets.Unknown(state=True)
    try:
        with root.attempt():
            contents = _take_bundle(root, grant, leftovers, deleted)
            report, plan_json = _verify(root, grant, contents)
        if not root.failed:
            publish.plan(root, report)
            start()
            log.say(f"Applying {task.root}")
            with root.attempt():
                root.proceed()
                if leg.terragrunt:
                    # Terragrunt's hooks have run since the first unpacking, and may have rewritten a file.
                    _unpack(root, contents)
                progress = Progress(report.changes, root.masker)
                remove(errored := root.cwd / unsaved_state.FILE)
                done = root.apply(plan_json, on_line=progress.follow)
                if errored.is_file():
                    unsaved = unsaved_state.keep(root, grant)
                unknown = apply_secrets.learn(root, plan_json, done, progress, errored if unsaved else None)
                remove(errored)
                if done.code:
                    lock = lock_id(done.stdout + done.stderr)
                    for address, step in progress.half_replaced.items():
                        half = Failure("apply", f"{address} {_HALVES.get(step, 'is unfinished')}")
                        root.note(replace(half.diagnostic, address=address))
                root.expect(done)
                root.conclude()
    finally:
        root.tidy()
    finished = Finished(
        plan=task.plan,
        applied=not root.failed,
        diagnostics=tuple(map(unknown.screen, root.diagnostics())) if progress else root.diagnostics(),
        completed=progress.completed if progress else (),
        lock=lock,
        deleted=tuple(deleted),
        unsaved=unsaved,
    )
    publish.apply(root, finished, started=progress is not None)
    return finished


def _unpack(root: Workdir, contents: bundle.Contents) -> None:
    root.stage = "bundle"
    for file in contents.files:
        replace(file, path=root.restored(file.path)).write(root.leg.workspace)
    root.plan_file.write_bytes(contents.plan_file)


def _take_bundle(
    root: Workdir, grant: Grant, leftovers: tuple[str, ...], deleted: list[str]
) -> bundle.Contents:
    """Deletes the bundle as soon as it is read, so that a killed job leaves none behind."""
    root.stage = "bundle"
    url, plan = grant.bundle.url, root.task.plan
    if not bundle_store.is_bundle_of(url, plan):
        raise Failure("bundle", "The bundle is not named as this plan's", f"{url}\nNothing was applied.")
    try:
        sealed = bundle_store.download(url, root.env)
    finally:
        for unwanted in dict.fromkeys([url, *bundle_store.safe_to_delete(leftovers, approved=url)]):
            try:
                bundle_store.delete(unwanted, root.env)
                deleted.append(unwanted)
            except Failure as failure:
                log.say(root.masker.mask_secrets(str(failure)))
    return bundle.unseal(sealed, sha256=grant.bundle.sha256, key=grant.bundle_key, plan=plan)


def _verify(root: Workdir, grant: Grant, contents: bundle.Contents) -> tuple[Report, bytes]:
    program, workspace = root.leg.program, root.leg.workspace
    if (contents.tool, contents.version) != (program.tool, program.version):
        raise Failure(
            "bundle",
            "Another version of the tool made this plan",
            f"It needs {contents.tool} {contents.version}, not {program.tool} {program.version}.",
        )
    root.prepare()
    _unpack(root, contents)
    if contents.variables is not None:
        frozen_values.check_variables(root, contents.variables)
    root.init()
    root.stage = "bundle"
    report, plan_json = read_plan(root)
    # Only the plan's job saw flags such as `-target`, so try the fingerprint as incomplete too.
    if (narrowed := replace(report, incomplete=True)).fingerprint == grant.fingerprint:
        report = narrowed
    if report.outcome is not Outcome.CHANGES or report.fingerprint != grant.fingerprint:
        raise Failure(
            "bundle",
            "The saved plan is not the one that was approved",
            f"Its fingerprint is {report.fingerprint}, and the approved one is {grant.fingerprint}."
            " Nothing was applied.",
        )
    # The tool would notice only in the middle of the apply, perhaps after it has destroyed something.
    moved = contents.workspace != str(workspace)
    if moved and plan_files.mentions_folder(plan_files.planned_strings(plan_json), contents.workspace):
        raise Failure(
            "bundle",
            "The plan holds the absolute path of another checkout",
            f"It was made in {contents.workspace}, and this job works in {workspace}."
            " Use `path.module` in place of `abspath()` and `path.cwd`,"
            " or plan and apply on runners with the same work folder.",
        )
    if root.leg.cancelled.is_set():
        raise Failure("setup", "The job was cancelled")
    return report, plan_json
