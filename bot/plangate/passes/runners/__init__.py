"""What the bot does when a runner calls."""
