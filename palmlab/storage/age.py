"""Keys and files in the age format (age-encryption.org), through pyrage. No cryptography is done here."""

from pathlib import Path
from typing import Any

import pyrage
from pyrage import x25519

from palmlab.core.errors import InputError, StorageError
from palmlab.core.records import utc_now
from palmlab.storage.atomic import disk_errors, replacing
from palmlab.storage.copying import Conversion

_MOST_KEY_FILE_BYTES = 2**16


def write_key(path: Path) -> str:
    """Write a new secret key as `age-keygen` does, read it back, and return its public key.

    Raise `StorageError` if the file exists.
    """
    if path.exists():
        raise StorageError(f"{path} exists already, and may be a backup's only key.", "Choose another name.")
    identity = x25519.Identity.generate()
    with replacing(path) as temporary:
        temporary.write_bytes(
            f"# created: {utc_now()}\n# public key: {identity.to_public()}\n{identity}\n".encode()
        )
    return public_keys(path)[0]


def public_keys(key_file: Path) -> list[str]:
    """Return the public key of each secret key in a file. Raise `PalmlabError` if it holds none."""
    return [str(identity.to_public()) for identity in _identities(key_file)]


def parse_recipient(text: str) -> str:
    """Return a public key as age prints it. Raise `InputError` for anything else, without repeating it."""
    if "AGE-SECRET-KEY" in text.upper():
        raise InputError("That is the secret key, which must stay off this computer.", "Give the public key.")
    try:
        return str(x25519.Recipient.from_str(text.strip()))
    except pyrage.RecipientError:
        raise InputError(
            "That is not an age public key.", "It starts with age1, and has 62 characters."
        ) from None


def encryption(recipient: str) -> Conversion:
    """Return the conversion that encrypts to a public key."""
    recipients = [x25519.Recipient.from_str(recipient)]
    return lambda reader, writer: pyrage.encrypt_io(reader, writer, recipients)


def decryption(key_file: Path) -> Conversion:
    """Return the conversion that decrypts with the secret keys in a file. Raise as `public_keys` does."""
    identities = _identities(key_file)

    def decrypt(reader: Any, writer: Any) -> None:
        try:
            pyrage.decrypt_io(reader, writer, identities)
        except (pyrage.DecryptError, OSError) as error:
            raise ValueError(str(error)) from error

    return decrypt


def _identities(key_file: Path) -> list[Any]:
    with disk_errors(key_file), key_file.open("rb") as file:
        words = file.read(_MOST_KEY_FILE_BYTES).replace(b"\0", b"").decode(errors="ignore").split()
    try:  # PowerShell saves what `age-keygen` prints as UTF-16, and Notepad adds a byte-order mark.
        keys = [word.lstrip("\ufeff") for word in words if "AGE-SECRET-KEY-1" in word]
        if identities := [x25519.Identity.from_str(key) for key in keys]:
            return identities
    except pyrage.IdentityError:
        raise InputError(
            f"The secret key in {key_file} is mistyped or damaged.", "Use another copy."
        ) from None
    raise InputError(
        f"{key_file} holds no age secret key.",
        "It needs a line that starts with AGE-SECRET-KEY-1. Decrypt the file first if it has a passphrase.",
    )
