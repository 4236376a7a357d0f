"""Saying why a server could not be reached."""

import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from graph.errors import GraphError
from graph.stores.bolt import Bolt


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_is_named_as_the_cause(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(60)
        pool.submit(lambda: context.wrap_socket(listener.accept()[0], server_side=True))
        bolt = Bolt(f"bolt+s://127.0.0.1:{listener.getsockname()[1]}", "neo4j", "secret")
        refused = pytest.raises(GraphError, match=r"certificate .* is not trusted \(self.signed")
        with refused, bolt.explained(), bolt.driver() as driver:
            driver.verify_connectivity()
