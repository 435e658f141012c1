"""Seeds derived from what a job is, so that order and worker count change nothing."""

import hashlib
import json


def derive_seed(*identity: int | str) -> int:
    """A 63-bit seed that depends on ``identity`` alone, such as ``(0, "corner", "test", 7)``."""
    digest = hashlib.blake2b(json.dumps(identity, default=int).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1
