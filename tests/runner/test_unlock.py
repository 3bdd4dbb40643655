"""A real lease on a state in Azure Blob Storage."""

import base64
import json

import pytest
from msgspec.structs import replace

from plangate.runner.run_unlock import unlock_root
from plangate.runner.tool import TerragruntProgram
from tests.runner.test_stores import DATA, azure, blobs, loopback_only, tls  # noqa: F401
from tests.support.azurite import ACCOUNT, KEY
from tests.support.tools import need

LOCK = "0b9c1c0e-5c1d-4a4e-9a55-0d5f1f6f4f1c"
EMPTY = {"version": 4, "terraform_version": "1.3.0", "serial": 1, "lineage": LOCK, "resources": []}


@pytest.mark.parametrize(("tool", "unit"), [("terraform", False), ("opentofu", True)])
def test_only_the_lock_that_is_named_is_freed(lab, azure, blobs, tool, unit):  # noqa: F811
    lab.tool, lab.env["ARM_ACCESS_KEY"] = tool, KEY
    info = {"terraformlockid": base64.b64encode(json.dumps({"ID": LOCK}).encode()).decode()}
    state = blobs.container(tool).upload_blob("state", json.dumps(EMPTY), metadata=info)
    state.acquire_lease(lease_id=LOCK)
    config = {"storage_account_name": ACCOUNT, "container_name": tool, "metadata_host": azure, "key": "state"}
    files = {"app/main.tf": DATA + 'terraform {\n  backend "azurerm" {}\n}\n'}
    if unit:
        lab.terragrunt = TerragruntProgram(str(need("terragrunt")), "1.0.6")
        files["app/terragrunt.hcl"] = (
            f'remote_state {{\n  backend = "azurerm"\n  config = {json.dumps(config)}\n}}\n'
        )
    lab.commit(files)
    task = lab.task(backend_config=() if unit else tuple(f"{name}={value}" for name, value in config.items()))

    error = unlock_root(lab.leg(task), replace(task, lock="another")).error
    assert ("does not match" in error, KEY in error) == (True, False), error
    assert state.get_blob_properties().lease.state == "leased"
    assert unlock_root(lab.leg(task), replace(task, lock=LOCK)).error is None
    assert state.get_blob_properties().lease.state == "available"
