"""A message as a block of one of a few sizes, enciphered as a whole with its check value.

Without the key, any change to a block gives random bytes, which fail the check. So a stamp says
nothing of its message, and is no help in making another. docs/formats.md specifies this.
"""

import re
from uuid import UUID

from steglight.coding.envelope import Key, Keyring
from steglight.errors import BadSetting

SIZES = (8, 16, 32, 64)
CHECK = 4  # Bytes. The last says how to read the rest, and the others are 0.
# That byte is the number of zeros that pad the message, or one of these.
SMALL_UUID, CAPITAL_UUID = 254, 255
UUID_TEXT = rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
ROUNDS = 10
# A stamp has no room for a salt of its own.
SALT = b"steglight stamp1"


def key_of(keyring: Keyring) -> Key:
    return keyring.key(SALT)


def size_for(message: bytes) -> int:
    return len(_plain(message)) - CHECK


def seal(message: bytes, key: Key) -> bytes:
    return _feistel(_plain(message), key, range(ROUNDS))


def unseal(block: bytes, key: Key) -> bytes | None:
    """About one random block in 2³² gives a message, and three where it may be a UUID."""
    plain = _feistel(block, key, range(ROUNDS)[::-1])
    body, form = plain[:-CHECK], plain[-1]
    if form in (SMALL_UUID, CAPITAL_UUID) and len(body) == 16:
        text = str(UUID(bytes=body)).encode()
        message = text if form == SMALL_UUID else text.upper()
    else:
        message = body[: len(body) - form]
    return message if message and _plain(message) == plain else None


def _plain(message: bytes) -> bytes:
    if not 0 < len(message) <= SIZES[-1]:
        raise BadSetting(f"a stamp holds from 1 to {SIZES[-1]} bytes, not {len(message):,}")
    for form, pattern in ((SMALL_UUID, UUID_TEXT), (CAPITAL_UUID, UUID_TEXT.upper())):
        if re.fullmatch(pattern, message):
            return UUID(message.decode()).bytes + form.to_bytes(CHECK)
    padding = next(size for size in SIZES if size >= len(message)) - len(message)
    return message + bytes(padding) + padding.to_bytes(CHECK)


def _feistel(block: bytes, key: Key, rounds: range) -> bytes:
    """Each round adds a keyed stream, which depends on one half, to the other half."""
    size = len(block) // 2
    halves = [block[:size], block[size:]]
    for number in rounds:
        source, target = halves[number % 2], halves[1 - number % 2]
        stream = b"".join(key.digest(bytes([number, part]) + source) for part in range(2))
        mixed = int.from_bytes(target) ^ int.from_bytes(stream[:size])
        halves[1 - number % 2] = mixed.to_bytes(size)
    return b"".join(halves)
