"""Copies a simulated scan frame by frame, as a detector would: `writer.py FROM TO COMPRESSION`.

It stops after 60 frames until the file `go` appears.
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
        shape = source[name].shape[1:]
        packing = (
            {"compression": compression, "chunks": (4, *shape)} if compression != "none" else {"chunks": (1, *shape)}
        )
        pairs.append(
            (
                source[name],
                file.create_dataset(name, (0, *shape), source[name].dtype, maxshape=(None, *shape), **packing),
            )
        )
    file.swmr_mode = True
    for frame in range(len(pairs[0][0])):
        for whole, growing in pairs:
            growing.resize(frame + 1, axis=0)
            growing[frame] = whole[frame]
            growing.flush()
        time.sleep(0.005)
        while frame == 59 and not Path("go").exists():
            time.sleep(0.02)
