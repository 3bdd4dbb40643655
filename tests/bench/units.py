"""Discovering and selecting among 500 Terragrunt units, in processor time."""

import tempfile
import time
from pathlib import Path

from plangate.source.discovery import cache
from plangate.source.discovery.selection import select
from plangate.source.discovery.survey import discover, read_settings
from plangate.source.git.command import Git
from plangate.source.git.tree import GitTree

ACCOUNTS, SERVICES, ROUNDS = 10, 50, 5

_ROOT = """locals {
  account = read_terragrunt_config(find_in_parent_folders("account.hcl"))
  region  = read_terragrunt_config(find_in_parent_folders("region.hcl"))
}
remote_state {
  backend = "gcs"
  config = {
    bucket = "states-${local.account.locals.name}"
    prefix = path_relative_to_include()
  }
}
inputs = merge(local.account.locals, local.region.locals)
"""
_UNIT = """include "root" {
  path = find_in_parent_folders("root.hcl")
}
include "common" {
  path = "${get_repo_root()}/_envcommon/service_%d.hcl"
}
inputs = {
  name = "%s"
  size = 2
}
"""


def _files():
    yield "root.hcl", _ROOT
    for number in range(SERVICES):
        common = f'terraform {{\n  source = "${{get_repo_root()}}/modules//service_{number}"\n}}\n'
        common += f'dependency "up" {{\n  config_path = "../service_{number // 2}"\n}}\n' if number else ""
        yield f"_envcommon/service_{number}.hcl", common
        yield f"modules/service_{number}/main.tf", f'resource "terraform_data" "part_{number}" {{}}\n'
    for account in range(ACCOUNTS):
        yield f"account_{account}/account.hcl", f'locals {{\n  name = "account-{account}"\n}}\n'
        yield f"account_{account}/eu/region.hcl", 'locals {\n  region = "eu"\n}\n'
        for number in range(SERVICES):
            folder = f"account_{account}/eu/service_{number}"
            yield f"{folder}/terragrunt.hcl", _UNIT % (number, folder)


def _milliseconds(job):
    start = time.process_time()
    job()
    return (time.process_time() - start) * 1000


def main():
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        for path, text in _files():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_text(text)
        git = Git(top, {"user.name": "Bench", "user.email": "bench@example.com"})
        git.run("init", "--quiet")
        git.run("add", "--all")
        git.run("commit", "--quiet", "--message", "Generate")
        for path in ("modules/service_7/main.tf", "root.hcl"):
            (top / path).write_text((top / path).read_text() + "\n")
            git.run("commit", "--quiet", "--all", "--message", "Edit one file")

        def everything():
            tree = GitTree(git, "HEAD~2")
            assert len(discover(tree, read_settings(tree))) == ACCOUNTS * SERVICES

        def selecting(old, new, expected):
            base = GitTree(git, old)
            merge = base.at(new)
            assert len(select(base, merge, read_settings(base), read_settings(merge))) == expected

        cache.forget()
        print(f"{ACCOUNTS * SERVICES} units (processor time; best of {ROUNDS} where nothing new is read)")
        print(f"  discovering, cold: {_milliseconds(everything):.0f} ms")
        for title, job in {
            "discovering, warm": everything,
            "selecting for a module": lambda: selecting("HEAD~2", "HEAD~", ACCOUNTS),
        }.items():
            print(f"  {title}: {min(_milliseconds(job) for _ in range(ROUNDS)):.0f} ms")
        shared = _milliseconds(lambda: selecting("HEAD~", "HEAD", ACCOUNTS * SERVICES))
        print(f"  selecting for a new root.hcl: {shared:.0f} ms")


if __name__ == "__main__":
    main()
