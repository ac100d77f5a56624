"""Which certificates are trusted, told alike to FFmpeg and to Python."""

from __future__ import annotations

import os
import ssl
from contextlib import suppress
from pathlib import Path

from rpca_video.errors import InputError
from rpca_video.live.address import Address

# Debian's and Red Hat's names, for a Python that knows only the folder of the system's bundle.
BUNDLE_NAMES = ("ca-certificates.crt", "ca-bundle.crt")


class CertificateError(InputError):
    def __init__(self, address: Address, cause: str) -> None:
        remedy = "set SSL_CERT_FILE to a file with the certificate or its issuer"
        if address.uses_tls:
            remedy += ", or add --insecure"
        super().__init__(f"{address.name}: the certificate cannot be verified ({cause}); {remedy}")


def ffmpeg_options(*, insecure: bool) -> dict[str, str]:
    """PyAV 18 verifies nothing unless asked, and the wheels do not find Debian's bundle."""
    if insecure:
        return {"tls_verify": "0"}
    bundle = _bundle()
    return {"tls_verify": "1"} | ({"ca_file": bundle} if bundle else {})


def client_context(*, insecure: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if bundle := _bundle():
        with suppress(OSError):  # As for FFmpeg, a file that cannot be read trusts nobody.
            context.load_verify_locations(bundle)
    else:
        context.load_default_certs()
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _bundle() -> str | None:
    """None on Windows and some Macs, whose trusted certificates are in no file."""
    paths = ssl.get_default_verify_paths()
    bundles = (Path(paths.openssl_capath, name) for name in BUNDLE_NAMES)
    found = next((str(each) for each in bundles if each.is_file()), None)
    return os.environ.get(paths.openssl_cafile_env) or paths.cafile or found
