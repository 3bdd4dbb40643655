"""A repository whose roots were applied from a laptop before plangate came."""

from tests.support.lab import install_gated
from tests.support.world import SETTINGS

# Each job has a fresh checkout, so the states and the files live outside it, as a cloud's would.
PLACES = """\
terraform {{
  backend "local" {{
    path = "{outside}/{root}.tfstate"
  }}
}}

locals {{
  outside = "{outside}"
}}
"""


async def deploy(world, name, files, roots, settings, *, program, bundles=None, environments=()):
    """Applies the roots in order, then installs the App. Gives the repository and the folder `out`.

    The `environments` get GitHub environments like those of `dev`.
    """
    outside, laptop = world.directory / "outside", world.directory / "laptop" / name
    files = files | {f"{root}/places.tf": PLACES.format(outside=outside, root=root) for root in roots}
    for path, text in files.items():
        (laptop / path).parent.mkdir(parents=True, exist_ok=True)
        (laptop / path).write_text(text)
    for root in roots:
        await world.tool(program, laptop / root, "init", "-input=false")
        await world.tool(program, laptop / root, "apply", "-auto-approve")
    files |= {str(lock.relative_to(laptop)): lock.read_text() for lock in laptop.rglob("*.lock.hcl")}

    files[SETTINGS] = f"""\
tool: {"opentofu" if program == "tofu" else "terraform"}
bundles: {bundles or (outside / "bundles").as_uri()}
{settings}"""
    repo = await install_gated(world, name, files)
    for environment in environments:
        repo.create_environment(f"{environment}-ci")
        repo.create_environment(f"{environment}-cd", reviewers=["reviewer"], app_rule=True)
    return repo, outside / "out"
