"""`python -m memory_worker` is the `memory-store` command."""

from memory_worker.cli.entry import main

if __name__ == "__main__":
    main()
