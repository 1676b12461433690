"""The wrapping of every payload: a checksum, or with a passphrase, authenticated encryption."""

import hashlib
import hmac
import os
import unicodedata

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from steglight.errors import BadSetting, CheckFailed

CHECKSUM = 8
SALT = 16
TAG = 16
LARGEST_OVERHEAD = SALT + TAG
# Every salt gives a new key, which seals one message, so the nonce can be fixed.
NONCE = bytes(12)


class Key:
    """Without a passphrase, the key is one that everybody has."""

    def __init__(self, passphrase: str | None, salt: bytes) -> None:
        check_passphrase(passphrase)
        secret = bytes(64) if passphrase is None else _derive(passphrase, salt)
        self._cipher = None if passphrase is None else ChaCha20Poly1305(secret[:32])
        self._secret = secret[32:]

    def seal(self, payload: bytes, context: bytes) -> bytes:
        """The check also covers `context`, which is not stored."""
        if self._cipher is None:
            return payload + self.digest(context + payload)[:CHECKSUM]
        return self._cipher.encrypt(NONCE, payload, context)

    def unseal(self, sealed: bytes, context: bytes) -> bytes:
        if self._cipher is None:
            if not hmac.compare_digest(sealed, self.seal(sealed[:-CHECKSUM], context)):
                raise CheckFailed("the image was altered: its checksum does not match")
            return sealed[:-CHECKSUM]
        try:
            return self._cipher.decrypt(NONCE, sealed, context)
        except InvalidTag:
            raise CheckFailed("the passphrase is wrong, or the image was altered") from None

    def digest(self, data: bytes) -> bytes:
        return hmac.digest(self._secret, data, hashlib.sha256)

    def stream(self, purpose: str, size: int) -> bytes:
        cipher = Cipher(algorithms.ChaCha20(self.digest(purpose.encode()), bytes(16)), None)
        return cipher.encryptor().update(bytes(size))


def wrap(payload: bytes, context: bytes, passphrase: str | None) -> bytes:
    """Seal under a fresh salt, which goes in front."""
    salt = b"" if passphrase is None else os.urandom(SALT)
    return salt + Key(passphrase, salt).seal(payload, context)


def unwrap(envelope: bytes, context: bytes, passphrase: str | None) -> bytes:
    start = 0 if passphrase is None else SALT
    return Key(passphrase, envelope[:start]).unseal(envelope[start:], context)


def check_passphrase(passphrase: object) -> None:
    if passphrase is not None and not (isinstance(passphrase, str) and passphrase):
        raise BadSetting("the passphrase must be text that is not empty, or None for no secrecy")


def _derive(passphrase: str, salt: bytes) -> bytes:
    # One keyboard types é as one character and another as two.
    text = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    return Scrypt(salt, length=64, n=2**17, r=8, p=1).derive(text)
