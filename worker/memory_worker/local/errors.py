"""What can go wrong with local processes."""


class LocalError(Exception):
    """A local server or worker could not be installed or started. The message is written for the user."""


class DevAlreadyRunning(LocalError):
    """Another `memory-store dev` is using the data folder."""
