"""One module for each case. Its docstring's first line describes it, and it has `async def run(bench)`."""
