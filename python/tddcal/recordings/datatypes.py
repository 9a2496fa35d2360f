# SPDX-License-Identifier: GPL-3.0-or-later
"""How I/Q samples are stored, under SigMF's names."""
import re
from dataclasses import dataclass

import numpy as np

ALIASES = {"fc64": "cf64", "fc32": "cf32", "sc32": "ci32", "sc16": "ci16", "sc8": "ci8",
           "cs16": "ci16", "cs8": "ci8", "complex64": "cf32", "complex128": "cf64"}


@dataclass(frozen=True)
class Datatype:
    part: np.dtype  # of I, and of Q

    @classmethod
    def parse(cls, name: str) -> "Datatype":
        """Also takes UHD's and Soapy's names. Without _le or _be, the order is little-endian."""
        plain = name.strip().lower()
        match = re.fullmatch(r"([cr])(f32|f64|[iu](?:8|16|32))(_le|_be)?",
                             ALIASES.get(plain, plain))
        if not match:
            raise ValueError(f"unknown datatype {name!r}; use cf32, cf64, ci8, ci16, ci32, cu8, "
                             "cu16 or cu32, followed by _le or _be")
        if match[1] == "r":
            raise ValueError(f"the samples are real-valued ({name}); calibration needs complex "
                             "I/Q samples")
        order = ">" if match[3] == "_be" else "<"
        return cls(np.dtype(f"{order}{match[2][0]}{int(match[2][1:]) // 8}"))

    @property
    def size(self) -> int:
        return 2 * self.part.itemsize

    @property
    def is_integer(self) -> bool:
        return self.part.kind != "f"

    def decode(self, parts: np.ndarray) -> np.ndarray:
        """Gives complex64. Integers are scaled so that full scale is 1, as in GNU Radio."""
        with np.errstate(over="ignore", invalid="ignore"):  # left for the check of finiteness
            values = parts.astype(np.float32, copy=False)
        if self.is_integer:
            values *= np.float32(2.0 ** (1 - 8 * self.part.itemsize))
        if self.part.kind == "u":
            values -= 1
        return values.view(np.complex64)
