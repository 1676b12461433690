"""Names for the arrays that pass between the layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
# Integer samples: (height, width), (height, width, bands) or (frames, height, width, bands).
type Image = NDArray[np.integer[Any]]

# Float32 holds every integer below this.
EXACT_BELOW = 2**24
