"""Throwaway certificate authorities, and the certificates that they sign."""
import ipaddress
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Certificate:
    cert_file: Path
    key_file: Path  # only its owner can read it, as libpq and PostgreSQL demand


class Authority:
    """A private CA, which keeps its files in `directory`. To trust it is to trust `ca_file`."""

    def __init__(self, directory: Path, name: str = "Test CA") -> None:
        self._directory = directory
        self._own = self._make(name, "-addext", "basicConstraints=critical,CA:TRUE",
                               "-addext", "keyUsage=critical,keyCertSign")
        self.ca_file = self._own.cert_file

    def issue(self, common_name: str, *hosts: str) -> Certificate:
        """A certificate for a server with these names and IP addresses or, without any, for a client."""
        extensions = ["basicConstraints=CA:FALSE", "keyUsage=digitalSignature",
                      f"extendedKeyUsage={'serverAuth' if hosts else 'clientAuth'}"]
        if hosts:
            extensions.append(f"subjectAltName={','.join(map(_alternative_name, hosts))}")
        return self._make(common_name, "-CA", self._own.cert_file, "-CAkey", self._own.key_file,
                          *(word for extension in extensions for word in ("-addext", extension)))

    def _make(self, common_name: str, *options: str | Path) -> Certificate:
        stem = self._directory / secrets.token_hex(4)
        made = Certificate(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        subprocess.run(["openssl", "req", "-config", "/dev/null", "-x509", "-days", "2", "-subj", f"/CN={common_name}",
                        "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                        "-out", made.cert_file, "-keyout", made.key_file, *options], check=True, capture_output=True)
        made.key_file.chmod(0o600)
        return made


def _alternative_name(host: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(host)}"
    except ValueError:
        return f"DNS:{host}"
