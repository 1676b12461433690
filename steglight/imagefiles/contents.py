"""Digests of what a file holds beside the samples that are marked.

Stegos store these, so each format's parts must stay as they were released. They leave out how
samples are stored, so that neither marking nor a lossless change of compression alters them.
"""

import hashlib
from collections.abc import Callable, Iterable

TAGS = "tags"
PAGES = "other pages"
OVERVIEWS = "overviews"
MASKS = "masks or overlays"
TRAILER = "trailing bytes"
KINDS = (TAGS, PAGES, OVERVIEWS, MASKS, TRAILER)

# Hazards: what a file holds that only its original samples keep true.
C2PA = "marking would break its C2PA manifest (Content Credentials)"
SIGNATURE = "marking would break its digital signature"
LABELS = "its samples are the labels of a segmentation, and marking would change them"

Part = tuple[str, bytes]  # A kind, and some of the file's content.


def digests(parts: Iterable[Part]) -> dict[str, bytes]:
    """A SHA-256 for each kind. A file without trailing bytes may list them as empty."""
    hashes = {kind: hashlib.sha256() for kind in KINDS}
    for kind, content in parts:
        if content:
            hashes[kind].update(len(content).to_bytes(8, "little"))
            hashes[kind].update(content)
    return {kind: hashed.digest() for kind, hashed in hashes.items()}


def later(parts: Callable[[], Iterable[Part]]) -> Callable[[], dict[str, bytes]]:
    """The digests on demand, since they may need other pages decoded."""
    return lambda: digests(parts())
