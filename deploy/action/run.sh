#!/usr/bin/env bash
# Hands the logins to the providers. Only those that happened, so that the workflow's own `env` holds.
set -euo pipefail

if [[ $LOGIN_AZURE == success ]]; then
  export ARM_CLIENT_ID=$LOGIN_AZURE_CLIENT ARM_TENANT_ID=$LOGIN_AZURE_TENANT
  export ARM_USE_OIDC=${ARM_USE_OIDC:-true}
  export ARM_USE_AZUREAD=${ARM_USE_AZUREAD:-true} ARM_STORAGE_USE_AZUREAD=${ARM_STORAGE_USE_AZUREAD:-true}
  if [[ -n $LOGIN_AZURE_SUBSCRIPTION ]]; then
    export ARM_SUBSCRIPTION_ID=$LOGIN_AZURE_SUBSCRIPTION
  fi
fi
if [[ -n $LOGIN_GITHUB_TOKEN ]]; then
  export GITHUB_TOKEN=$LOGIN_GITHUB_TOKEN
fi
unset LOGIN_AZURE LOGIN_AZURE_CLIENT LOGIN_AZURE_TENANT LOGIN_AZURE_SUBSCRIPTION LOGIN_GITHUB_TOKEN

exec "$PLANGATE"
