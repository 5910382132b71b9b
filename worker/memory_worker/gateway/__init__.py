"""The gateway: an OpenAI-compatible endpoint that gives any chat app memory."""
