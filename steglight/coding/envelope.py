"""The wrapping of every payload: a checksum, or with a passphrase, authenticated encryption."""

import hashlib
import hmac
import os
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from steglight.coding import varint
from steglight.errors import BadSetting, CheckFailed, PassphraseRequired

# Sizes in bytes.
CHECKSUM = 8
TAG = 16
SALT = 16
LABEL = SALT + 8  # A keyring's salt, and a random number for each stego.
# A key seals one message only, so the cipher's nonce can be fixed.
NONCE = bytes(12)
WRONG_PASSPHRASE = "the passphrase is wrong, or the image was altered"


@dataclass(frozen=True, repr=False)
class Key:
    """64 secret bytes: half for the cipher, half for `digest`. None is the key that all have."""

    secret: bytes | None = None

    def derive(self, purpose: bytes) -> Key:
        """An unrelated key for each purpose."""
        return Key(self.secret and hmac.digest(self.secret, purpose, hashlib.sha512))

    def seal(self, data: bytes, context: bytes) -> bytes:
        """The check also covers `context`, which is not stored."""
        if self.secret is None:
            return data + self.digest(context + data)[:CHECKSUM]
        return ChaCha20Poly1305(self.secret[:32]).encrypt(NONCE, data, context)

    def unseal(self, sealed: bytes, context: bytes) -> bytes:
        if self.secret is None:
            if not hmac.compare_digest(sealed, self.seal(sealed[:-CHECKSUM], context)):
                raise CheckFailed("the image was altered: its checksum does not match")
            return sealed[:-CHECKSUM]
        try:
            return ChaCha20Poly1305(self.secret[:32]).decrypt(NONCE, sealed, context)
        except InvalidTag:
            raise CheckFailed(WRONG_PASSPHRASE) from None

    def digest(self, data: bytes) -> bytes:
        return hmac.digest((self.secret or bytes(64))[32:], data, hashlib.sha256)

    def stream(self, purpose: str, size: int) -> bytes:
        cipher = Cipher(algorithms.ChaCha20(self.digest(purpose.encode()), bytes(16)), None)
        return cipher.encryptor().update(bytes(size))


class Contents(NamedTuple):
    payload: bytes
    note: bytes = b""  # What a file command records about the original file.


class Opener(Protocol):
    """The receiver's side of an envelope, of any version."""

    @property
    def sealed(self) -> bool: ...

    def unwrap(self, data: bytes, fingerprint: bytes) -> Contents:
        """Raises `CheckFailed` unless `data` was wrapped for a cover with this fingerprint."""


@dataclass(frozen=True)
class Envelope:
    """The envelope of format 2: one stego's key, and the label that its header shows.

    The label and the passphrase give the key before anything is decoded, so a method can put
    the cover's restoration under the key too. A public envelope has no label.
    """

    key: Key
    label: bytes

    @property
    def sealed(self) -> bool:
        return bool(self.label)

    def wrap(self, contents: Contents, fingerprint: bytes) -> bytes:
        plain = varint.prefixed(contents.note) + contents.payload
        return self.key.derive(fingerprint).seal(plain, fingerprint)

    def unwrap(self, data: bytes, fingerprint: bytes) -> Contents:
        note, payload = varint.split(self.key.derive(fingerprint).unseal(data, fingerprint))
        return Contents(payload, note)


PUBLIC = Envelope(Key(), b"")


@contextmanager
def blaming(envelope: Envelope) -> Iterator[None]:
    """A wrong key decodes noise, which fails in the same ways as an altered image."""
    try:
        yield
    except CheckFailed:
        if envelope.sealed:
            raise CheckFailed(WRONG_PASSPHRASE) from None
        raise


def largest_overhead(note: bytes) -> int:
    """The bytes that `Envelope.wrap` adds to a payload, at most."""
    return len(varint.prefixed(note)) + TAG


class Keyring:
    """A passphrase, or None, with the keys made from it so far. Threads may share one.

    Making a key is slow on purpose. All that one keyring seals shares a salt, so that cost is
    paid once for any number of stegos, by the sender and by the receiver.
    """

    def __init__(self, passphrase: str | None) -> None:
        if passphrase is not None and not (isinstance(passphrase, str) and passphrase):
            raise BadSetting(
                "the passphrase must be text that is not empty, or None for no secrecy"
            )
        self.public = passphrase is None
        # One keyboard types é as one character and another as two.
        self._text = unicodedata.normalize("NFC", passphrase or "").encode(errors="surrogateescape")
        self._salt = os.urandom(SALT)
        self._keys: dict[bytes, Key] = {}
        self._locks: dict[bytes, threading.Lock] = {}

    @classmethod
    def of(cls, passphrase: str | Keyring | None) -> Keyring:
        return passphrase if isinstance(passphrase, Keyring) else cls(passphrase)

    def key(self, salt: bytes) -> Key:
        if self.public:
            return Key()
        with self._locks.setdefault(salt, threading.Lock()):
            if salt not in self._keys:
                self._keys[salt] = Key(Scrypt(salt, 64, n=2**17, r=8, p=1).derive(self._text))
        return self._keys[salt]

    def new_envelope(self) -> Envelope:
        return self.envelope(b"" if self.public else self._salt + os.urandom(LABEL - SALT))

    def envelope(self, label: bytes) -> Envelope:
        """The one whose header shows `label`."""
        if not label:
            return PUBLIC
        self.require_passphrase()
        return Envelope(self.key(label[:SALT]).derive(label), label)

    def require_passphrase(self) -> None:
        if self.public:
            raise PassphraseRequired("the payload is sealed: it needs its passphrase")


@dataclass(frozen=True)
class Envelope1:
    """The envelope of format 1, which is only read: a salt if sealed, then the payload."""

    keyring: Keyring
    sealed: bool

    def unwrap(self, data: bytes, fingerprint: bytes) -> Contents:
        if not self.sealed:
            return Contents(Key().unseal(data, fingerprint))
        self.keyring.require_passphrase()
        return Contents(self.keyring.key(data[:SALT]).unseal(data[SALT:], fingerprint))
