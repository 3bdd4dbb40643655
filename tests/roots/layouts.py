"""Small copies of the ways in which teams lay out their repositories, and the means to change them."""

import hashlib
import json
from typing import NamedTuple

from plangate.source.discovery.selection import select
from plangate.source.discovery.survey import discover, read_settings
from plangate.source.git.tree import Entry

SETTINGS = ".github/plangate.yml"
RESOURCE = 'resource "terraform_data" "this" {}\n'


class Link(NamedTuple):
    target: str


class Submodule(NamedTuple):
    commit: str


class Files:
    """A tree in memory, which records what is read from it."""

    def __init__(self, files):
        self.contents, self.files, self.reads = {}, {}, []
        for path, content in files.items():
            if isinstance(content, Submodule):
                self.files[path] = Entry(content.commit, "160000")
            elif content is not None:
                data = content.target if isinstance(content, Link) else content
                data = self.contents[path] = data.encode() if isinstance(data, str) else data
                mode = "120000" if isinstance(content, Link) else "100644"
                self.files[path] = Entry(hashlib.sha1(data).hexdigest(), mode)

    def read(self, paths):
        found = {path: self.contents[path] for path in paths if path in self.contents}
        self.reads.append(sorted(found))
        return found


def roots(files):
    tree = Files(files)
    return discover(tree, read_settings(tree))


def change(files, edits):
    """The selection for a pull request, by name. None removes a file."""
    base, merge = Files(files), Files(files | edits)
    return {each.root.name: each for each in select(base, merge, read_settings(base), read_settings(merge))}


def touch(files, *paths):
    """The names of the roots that an edit of those files selects."""
    return set(change(files, {path: files.get(path, "") + "\n" for path in paths}))


def moved(files, source, target):
    inside = {path: content for path, content in files.items() if path.startswith(f"{source}/")}
    return dict.fromkeys(inside) | {target + path[len(source) :]: content for path, content in inside.items()}


def gcs(prefix):
    return f'terraform {{\n  backend "gcs" {{\n    bucket = "states"\n    prefix = "{prefix}"\n  }}\n}}\n'


def azurerm(key):
    return f"""terraform {{
  backend "azurerm" {{
    resource_group_name  = "terraform-state-rg"
    storage_account_name = "tfstates"
    container_name       = "terraform-state"
    key                  = "{key}.tfstate"
  }}
}}
"""


def call(source, name="this", **arguments):
    lines = "".join(f"  {key} = {value}\n" for key, value in arguments.items())
    return f'module "{name}" {{\n  source = "{source}"\n{lines}}}\n'


def local(expression):
    return f"locals {{\n  value = {expression}\n}}\n"


# One root at the top, with a var file and no backend.
LAB = {
    "main.tf": 'terraform {\n  required_version = ">= 1.6"\n}\nvariable "environment" {}\n' + RESOURCE,
    "dev.tfvars": 'environment = "dev"\n',
    ".gitignore": ".terraform/\n",
    ".github/workflows/plangate.yml": "name: plangate\n",
    "README.md": "# Lab\n",
}

# As pagopa/dx's infra_apply.yaml expects it: dev is flat, and prod has several projects.
FOLDERS = {
    SETTINGS: "base_path: infra/resources/\n",
    ".terraform-version": "1.12.2\n",
    "apps/api/index.ts": "export {}\n",
    "apps/cli/templates/main.tf": RESOURCE,
    "infra/core/prod/main.tf": azurerm("core.prod"),
    "infra/repository/main.tf": azurerm("repository"),
    "infra/bootstrapper/dev/main.tf": azurerm("bootstrapper.dev"),
    "infra/bootstrapper/prod/main.tf": azurerm("bootstrapper.prod") + call("../_modules/azure"),
    "infra/bootstrapper/_modules/azure/main.tf": RESOURCE,
    "infra/modules/storage/main.tf": RESOURCE,
    "infra/modules/storage/README.md": "# Storage\n",
    "infra/modules/storage/examples/complete/main.tf": azurerm("example") + call("../../"),
    "infra/modules/storage/tests/setup/main.tf": RESOURCE,
    "infra/policy/_policy_rules/tags.json": "{}",
    "infra/policy/dev/main.tf": azurerm("policy.dev") + local('file("../_policy_rules/tags.json")'),
    "infra/resources/_modules/mcp_server/main.tf": call("../../../modules/storage"),
    "infra/resources/_modules/dashboards/main.tf": RESOURCE,
    "infra/resources/dev/providers.tf": azurerm("dev"),
    "infra/resources/dev/main.tf": call("../_modules/mcp_server"),
    "infra/resources/dev/tfmodules.lock.json": "{}\n",
    "infra/resources/dev/westeurope/main.tf": RESOURCE,
    "infra/resources/prod/README.md": "# Production\n",
    "infra/resources/prod/_modules/dns/main.tf": RESOURCE,
    "infra/resources/prod/runbooks/restore.txt": "Restore.\n",
    "infra/resources/prod/networking/main.tf": azurerm("prod.networking") + call("../_modules/dns"),
    "infra/resources/prod/data_store/main.tf": azurerm("prod.data") + call("../../_modules/mcp_server"),
}


def nx_json(plugin="@pagopa/nx-terraform-plugin", **options):
    plugins = ["@nx/js/typescript", {"plugin": plugin, "include": ["infra/**"], "options": options}]
    return json.dumps({"plugins": plugins})


# The same repository under Nx.
NX = FOLDERS | {SETTINGS: None, "nx.json": nx_json(), "infra/resources/dev/westeurope/main.tf": None}

_LOCK = 'provider "registry.opentofu.org/hashicorp/google" {\n  version = "7.0.0"\n}\n'
_TOPOLOGY = "../../../modules/cluster-topology"

# As in jonpulsifer/infra: OpenTofu under Atlantis, with roots at any depth that read files all over.
HOMELAB = {
    "mise.toml": '[tools]\nnode = "22"\nopentofu = "1.12.6"\nterraform = "1.15.0"\n',
    "clusters/folly/apps/kustomization.yaml": "resources: []\n",
    "clusters/folly/config/cluster-topology.json": "{}",
    "clusters/folly/config/lab-topology.json": "{}",
    "clusters/folly/bootstrap/.terraform.lock.hcl": _LOCK,
    "clusters/folly/bootstrap/flux-values.yaml": "a: 1\n",
    "clusters/folly/bootstrap/main.tf": gcs("clusters/folly")
    + call("../../../terraform/modules/cluster-topology", site='"folly"')
    + local('[file("${path.module}/flux-values.yaml")]'),
    "clusters/offsite/config/cluster-topology.json": "{}",
    "terraform/modules/cluster-topology/main.tf": 'variable "config_map" { default = "cluster-topology" }\n'
    + local('jsondecode(file("${path.module}/../../../clusters/${var.site}/config/${var.config_map}.json"))'),
    "terraform/network/unifi/folly/.terraform.lock.hcl": _LOCK,
    "terraform/network/unifi/folly/bgp-folly.conf": "router bgp\n",
    "terraform/network/unifi/folly/clients.yaml": "[]\n",
    "terraform/network/unifi/folly/main.tf": gcs("terraform/unifi")
    + local('yamldecode(file("clients.yaml"))'),
    "terraform/network/unifi/folly/topology.tf": call(
        _TOPOLOGY, for_each='toset(["folly"])', site="each.key"
    ),
    "terraform/network/tailscale/.terraform.lock.hcl": _LOCK,
    "terraform/network/tailscale/policy.hujson": "{}",
    "terraform/network/tailscale/fleet.tf.json": json.dumps(
        {"terraform": {"backend": {"gcs": {"bucket": "states", "prefix": "tailscale"}}}}
    ),
    "terraform/gcp/projects/lolcorp/.terraform.lock.hcl": _LOCK,
    "terraform/gcp/projects/lolcorp/main.tf": gcs("terraform/lab")
    + local('file("${path.module}/sql/a.sql")'),
    "terraform/gcp/projects/lolcorp/sql/a.sql": "select 1;\n",
    "terraform/google-workspace/.terraform.lock.hcl": _LOCK,
    "terraform/google-workspace/main.tf": gcs("workspace") + local('fileexists("/run/secrets/key.json")'),
    "terraform/pki/README.md": "# PKI\n",
    "terraform/pki/main.tf": gcs("pki")
    + 'terraform {\n  required_providers {\n    tls = { source = "opentofu/tls" }\n  }\n}\n',
}
