"""HTTP: webhooks, the runner's API, the setup page, signing in and the pages."""
