from tests.worker.conftest import lone_cli  # noqa: F401
from tests.worker.http.conftest import api, start_server  # noqa: F401
