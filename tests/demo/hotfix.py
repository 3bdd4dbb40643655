"""A repository in which prod follows dev, and both use one module. A file plays each checkout."""

from dataclasses import dataclass
from pathlib import Path

from tests.demo.deployed import deploy

ENVIRONMENTS = ("dev", "prod")
MODULE = "modules/checkout/main.tf"

CHECKOUT = """\
variable "file" {
  type = string
}

resource "local_file" "checkout" {
  filename = var.file
  content  = jsonencode({ timeout_seconds = 1 })
}
"""

ROOT = """\
module "checkout" {{
  source = "../modules/checkout"
  file   = "${{local.outside}}/out/{environment}.json"
}}
"""

# Acknowledging is another story's subject, so here the file may be replaced without it.
SETTINGS = """\
allow_destroy: [module.checkout.local_file.checkout]
environments:
  dev:
    paths: [dev]
  prod:
    paths: [prod]
    after: [dev]
"""


@dataclass
class Shop:
    repo: object
    file: Path

    def fix(self):
        fixed = CHECKOUT.replace("timeout_seconds = 1", "timeout_seconds = 30")
        return self.repo.open_pull({MODULE: fixed}, title="Stop checkout from timing out")


async def create_shop(world, **options):
    files = {MODULE: CHECKOUT} | {f"{name}/main.tf": ROOT.format(environment=name) for name in ENVIRONMENTS}
    repo, out = await deploy(
        world, "acme/shop", files, ENVIRONMENTS, SETTINGS, environments=["prod"], **options
    )
    return Shop(repo, out / "prod.json")
