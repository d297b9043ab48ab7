"""`mmgvps benchmark`: our models beside their peers and their own literal form."""

import mmgvps.registry  # noqa: F401  (without it, mmdet may not import)
