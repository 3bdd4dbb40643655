"""HTTP: webhooks, the runner's API and the setup page."""
