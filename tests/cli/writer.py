"""Copies a simulated scan frame by frame, as a detector would: `writer.py FROM TO COMPRESSION`.

COMPRESSION may also be `none`, or `early` for room that is set aside before the frames come. It stops after 60
frames until the file `go` appears.
"""

import sys
import time
from pathlib import Path

import h5py

source_path, path, compression = sys.argv[1:]
with h5py.File(source_path) as source, h5py.File(path, "w", libver=("v110", "v110")) as file:
    file["entry/definition"] = "NXtomo"
    pairs = []
    for name in (
        "entry/instrument/detector/data",
        "entry/instrument/detector/image_key",
        "entry/sample/rotation_angle",
    ):
        whole = source[name]
        if compression == "early":
            growing = file.create_dataset(name, data=whole[...] * (whole.ndim == 1), chunks=(1, *whole.shape[1:]))
        else:
            packing = {"compression": "gzip"} if compression == "gzip" else {}
            shape = whole.shape[1:]
            growing = file.create_dataset(
                name, (0, *shape), whole.dtype, maxshape=(None, *shape), chunks=(4, *shape), **packing
            )
        pairs.append((whole, growing))
    file.swmr_mode = True
    for frame in range(len(pairs[0][0])):
        for whole, growing in pairs:
            growing.resize(max(frame + 1, len(growing)), axis=0)
            growing[frame] = whole[frame]
            growing.flush()
        time.sleep(0.005)
        while frame == 59 and not Path("go").exists():
            time.sleep(0.02)
