"""A repository in which `database` reads an output of `network`. A file plays the database."""

from dataclasses import dataclass
from pathlib import Path

from tests.demo.deployed import deploy

NETWORK = """\
variable "cidr" {
  default = "10.0.1.0/24"
}

resource "terraform_data" "subnet" {
  input = var.cidr
}

output "subnet" {
  value = terraform_data.subnet.input
}
"""

DATABASE = """\
resource "local_file" "orders" {
  filename = "${local.outside}/out/database.json"
  content  = jsonencode({ subnet = data.terraform_remote_state.network.outputs.subnet })
}

data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "${local.outside}/network.tfstate" }
}
"""

SETTINGS = """\
data_resources: [local_file]
environments:
  dev:
    paths: [network, database]
"""


@dataclass
class Layers:
    repo: object
    file: Path

    def move(self, cidr):
        edited = NETWORK.replace("10.0.1.0/24", cidr)
        return self.repo.open_pull({"network/main.tf": edited}, title=f"Move the subnet to {cidr}")


async def create_layers(world, **options):
    """No setting says that one root reads the other."""
    files = {"network/main.tf": NETWORK, "database/main.tf": DATABASE}
    repo, out = await deploy(world, "acme/layers", files, ("network", "database"), SETTINGS, **options)
    return Layers(repo, out / "database.json")
