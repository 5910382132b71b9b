import os
import sys

# Container images often forbid caching bytecode. Each of the many processes that the tests start would
# then compile the whole project again.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
