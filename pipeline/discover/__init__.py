"""What `inspect` does: shows what the service would make of messages, and suggests sources for the rest."""
