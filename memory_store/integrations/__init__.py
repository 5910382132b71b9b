"""What stands behind the public modules for agent frameworks."""
