"""The former name of what `memory_store.formats` exports."""

from memory_store.formats import *  # noqa: F403
