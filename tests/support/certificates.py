"""A throw-away certificate authority for the servers that tests start."""
import ssl
import subprocess
from pathlib import Path

NEW_CERTIFICATE = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                   "-nodes", "-days", "2"]


class Authority:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.pem, self._key = self._make("authority", "-addext", "keyUsage=critical,keyCertSign")

    def _make(self, name, *arguments):
        pem, key = self.directory / f"{name}.pem", self.directory / f"{name}.key"
        subprocess.run([*NEW_CERTIFICATE, "-subj", f"/CN={name}", "-out", pem, "-keyout", key, *arguments],
                       check=True, capture_output=True)
        return pem, key

    def issue(self, *hosts):
        """Returns the paths of a certificate and of its key."""
        names = ",".join(f"DNS:{host}" for host in hosts)
        return self.issue_without_names(hosts[0], "-addext", "subjectAltName=" + names)

    def issue_without_names(self, common_name, *arguments):
        return self._make(common_name, "-CA", self.pem, "-CAkey", self._key,
                          "-addext", "basicConstraints=critical,CA:FALSE", *arguments)

    def server_context(self, *hosts):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(*hosts))
        return context
