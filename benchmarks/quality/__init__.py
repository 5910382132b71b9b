"""How much of what matters a context keeps."""
