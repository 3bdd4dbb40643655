import pytest

from plangate.runner.known_variables import secret_values

DECLARED = """variable "open" {
  default = "shown"
}
variable hidden {
  description = "shown"
  sensitive=true
}
output "o" {
  sensitive = true
}
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("terraform.tfvars", 'open = "shown"\nhidden = "s3cret" # "shown"\n'),
        ("terraform.tfvars", '\ufeffhidden="s3cret"\r\nopen = "shown"\r\n'),
        ("a.auto.tfvars", 'hidden = "s3cret\nopen = "shown"'),
        ("a.auto.tfvars", 'hidden = {\n"shown" = ["http://a", "s3\\u0063ret"]\n}\nopen = "shown"'),
        ("a.auto.tfvars", 'hidden = {\n  open = "s3cret"\n}\n'),
        ("a.auto.tfvars", 'hidden = <<-EOT\n  s3cret\n  EOT\nopen = "shown"'),
        ("a.auto.tfvars", 'open = ["shown"\nhidden = "s3cret"\n'),
        ("named.json", '{"open": "shown", "hidden": {"a": "s3cret"}}'),
        ("named.json", '{"open": "shown", "hidden": "s3cret",'),
        ("b.tf", 'variable "b" {\n  default = "s3cret"\n  description = "shown"\n  ephemeral = true\n}'),
        ("b.tf.json", '{"variable": {"b": {"default": "s3cret", "sensitive": true}}}'),
    ],
)
def test_p4_the_values_of_sensitive_variables_are_found_without_the_tool(tmp_path, name, text):
    (tmp_path / "main.tf").write_text(DECLARED)
    (tmp_path / name).write_bytes(text.encode())
    found = str(list(secret_values(tmp_path, ["named.json"], {"TF_VAR_open": "shown"})))
    assert "s3cret" in found and "shown" not in found
