"""The code of the estate: the same four roots in each of three environments."""

from tests.demo.layers import NETWORK

ENVIRONMENTS = ("dev", "staging", "prod")

DATABASE = """\
data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "${local.outside}/infra/ENVIRONMENT/network.tfstate" }
}

resource "terraform_data" "orders" {
  triggers_replace = {
    engine = "postgres-16"
    subnet = data.terraform_remote_state.network.outputs.subnet
  }
}

resource "terraform_data" "backups" {
  input = { keep_days = 7, password = "correct-horse-battery" }
}
"""

API = """\
resource "terraform_data" "service" {
  input = { image = "api:1.4", replicas = 2 }
}

resource "terraform_data" "signing_key" {
  triggers_replace = "first"
}
"""

MIGRATION = """
resource "terraform_data" "migration" {
  provisioner "local-exec" {
    command = "echo 'The column orders.currency exists already.' && exit 1"
  }
}
"""

CDN = """\
resource "local_file" "rules" {
  filename = "${local.outside}/cdn/ENVIRONMENT.json"
  content  = jsonencode({ cache_seconds = 300 })
}
"""

# Each root comes after those that it reads.
ROOTS = {"network": NETWORK, "database": DATABASE, "api": API, "cdn": CDN}

FILES = {
    f"infra/{environment}/{name}/main.tf": text.replace("ENVIRONMENT", environment)
    for environment in ENVIRONMENTS
    for name, text in ROOTS.items()
}

SETTINGS = """\
base_path: infra
environments:
  dev:
    drift: {schedule: "0 6 * * *"}
  staging:
    after: [dev]
  prod:
    after: [staging]
roots:
""" + "".join(
    f"  - {{dir: infra/{environment}/{name}, depends_on: [infra/{environment}/{needed}]}}\n"
    for environment in ENVIRONMENTS
    for name, needed in (("api", "database"), ("cdn", "api"))
)
