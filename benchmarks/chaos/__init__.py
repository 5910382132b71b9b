"""Writers and workers under faults, and a checker for what comes out. See docs/internals/chaos.md."""
