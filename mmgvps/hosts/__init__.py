"""Our parts inside models of mmdet and mmseg, and mmdet's models inside ours."""

import mmgvps.registry  # noqa: F401  (without it, mmdet may not import)
