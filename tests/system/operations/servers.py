"""Sentinels, replica sets and certificates, on loopback."""

import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pymongo
import trustme

from memory_worker.local import RedisServer

PASSWORD = "zebra@:/?#[]%40,&= +密"


@dataclass
class Certificates:
    authority: Path
    server: Path
    """Its key and its certificate."""

    @classmethod
    def issue(cls, folder):
        authority, made = trustme.CA(), cls(folder / "authority.pem", folder / "server.pem")
        authority.cert_pem.write_to_path(made.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(made.server)
        return made

    def for_redis(self, port):
        return [
            *("--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no", "--tls-replication", "yes"),
            *("--tls-cert-file", str(self.server), "--tls-key-file", str(self.server)),
            *("--tls-ca-cert-file", str(self.authority)),
        ]

    def for_mongo(self):
        return [
            *("--tlsMode=requireTLS", "--tlsAllowConnectionsWithoutCertificates"),
            *(f"--tlsCertificateKeyFile={self.server}", f"--tlsCAFile={self.authority}"),
        ]


class SentinelServer(RedisServer):
    """Watches a primary by the name "chat", and needs no other Sentinel's vote.

    It takes no stall for a failure, until a test lowers `down-after-milliseconds`.
    """

    _ready_line = "+monitor"

    def __init__(self, data_dir, port, primary, password, extra_args=()):
        super().__init__(data_dir, port, extra_args)
        self._config = self.data_dir / "sentinel.conf"
        self.data_dir.mkdir()
        self._config.write_text(
            f"sentinel monitor chat 127.0.0.1 {primary.port} 1\n"
            f'sentinel auth-pass chat "{password}"\n'
            "sentinel down-after-milliseconds chat 60000\n"
            "sentinel failover-timeout chat 5000\n",
            encoding="utf-8",
        )

    def _arguments(self):
        address = ("--bind", "127.0.0.1", "--port", str(self.port))
        return [str(self._config), "--sentinel", *address, "--dir", str(self.data_dir), *self.extra_args]


@contextmanager
def admin(server, **options):
    with pymongo.MongoClient(server.url, directConnection=True, **options) as client:
        yield client.admin


def initiate(name, members, **config):
    """Join servers into a replica set, and wait until it has a primary that the others follow."""
    hosts = [{"_id": index, "host": f"127.0.0.1:{member.port}"} for index, member in enumerate(members)]
    with admin(members[0]) as first:
        settings = {"electionTimeoutMillis": 2000, "heartbeatIntervalMillis": 300}
        first.command("replSetInitiate", {"_id": name, "members": hosts, "settings": settings, **config})
        while True:
            states = sorted(member["stateStr"] for member in first.command("replSetGetStatus")["members"])
            if states == ["PRIMARY", *["SECONDARY"] * (len(members) - 1)]:
                return
            time.sleep(0.05)
