"""What h5py, nexusformat, zarr and ome-zarr make of saved volumes, and we of their arrays."""

import json
import os
import tempfile
import unittest
from pathlib import Path
from typing import Any, ClassVar

import h5py
import numpy as np
import zarr
from bench.program import Program, step
from nexusformat.nexus import nxload
from nexusformat.nexus.validate import validate_application, validate_file
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr_models.v05.image import Image

DATA = "entry/data/data"
VOXEL = 1.5
PIPELINE = [
    step("simulate", angles=91, rows=70, columns=133),
    step("dark_flat_field_correction"),
    step("minus_log"),
    step("FBP3d_tomobar", center=69.5),
    step("save_volume", voxel_size=VOXEL, value_units="1/voxel"),
    step("save_volume", voxel_size=VOXEL, name="small", compress=True),
    step("save_volume", voxel_size=VOXEL, format="zarr"),
    step("calculate_stats"),
    step("rescale_to_int", bits=16),
    step("save_volume", name="integers"),
    step("save_volume", name="integers", format="zarr", compress=True),
]


class Volumes(unittest.TestCase):
    program: ClassVar[Program]
    folder: ClassVar[Path]
    expected: ClassVar[Any]

    @classmethod
    def setUpClass(cls) -> None:
        parent = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.program = Program(Path(os.environ["HTTOMO_RS"]).resolve(), parent)
        cls.folder = cls.program.run(PIPELINE, "--max-cpu-slices", 9, ranks=2)
        with h5py.File(next(cls.folder.glob("*FBP3d*.h5"))) as result:
            cls.expected = result["data"][:].transpose(1, 0, 2)

    def assert_scaled(self, integers: Any, slope: float, offset: float) -> None:
        np.testing.assert_allclose(integers * slope + offset, self.expected, rtol=0, atol=1.02 * slope)

    def test_h5py_reads_the_values_without_plugins(self) -> None:
        for name, compression in [("volume.nxs", None), ("small.nxs", "gzip")]:
            with h5py.File(self.folder / name) as file:
                self.assertEqual((file[DATA].chunks, file[DATA].compression), ((32, 32, 32), compression))
                np.testing.assert_array_equal(file[DATA], self.expected)
                self.assertEqual(file.attrs["centre"], 69.5)
                self.assertEqual(len(json.loads(file.attrs["pipeline"])), len(PIPELINE))
        with h5py.File(self.folder / "integers.nxs") as file:
            self.assert_scaled(file[DATA][:], file[DATA].attrs["scaling"], file[DATA].attrs["offset"])

    def test_nexusformat_finds_the_signal_and_its_axes(self) -> None:
        data = nxload(self.folder / "volume.nxs").plottable_data
        self.assertEqual((data.nxsignal.shape, data.nxsignal.units), (self.expected.shape, "1/voxel"))
        self.assertEqual([(axis.nxname, axis.units) for axis in data.nxaxes], [(name, "um") for name in "zyx"])
        np.testing.assert_allclose(data.z.nxvalue, VOXEL * np.arange(70))

    def test_nexusformat_finds_no_errors(self) -> None:
        for name in ["volume.nxs", "integers.nxs"]:
            for validate in [validate_file, validate_application]:
                _, errors = validate(str(self.folder / name))
                self.assertEqual(errors, 0, f"{validate.__name__} on {name}")

    def test_zarr_reads_the_values(self) -> None:
        floats, integers = (zarr.open_group(self.folder / name, mode="r") for name in ["volume.zarr", "integers.zarr"])
        first = zarr.open_array(self.folder / "volume.zarr/0", mode="r")
        self.assertEqual((first.chunks, first.shards), ((64, 64, 64), (128, 192, 192)))
        np.testing.assert_array_equal(first[:], self.expected)
        described: Any = integers.attrs["httomo_rs"]
        self.assert_scaled(np.asarray(integers["0"]), *described["legend"]["scale"])
        for group in [floats, integers]:
            self.assertEqual(len(Image.from_zarr(group).datasets[0]), 3)

    def test_ome_zarr_reads_the_pyramid(self) -> None:
        image = next(iter(Reader(parse_url(self.folder / "volume.zarr"))()))
        self.assertEqual([level.shape for level in image.data], [(70, 133, 133), (35, 67, 67), (18, 34, 34)])
        self.assertEqual([axis["unit"] for axis in image.metadata["axes"]], ["micrometer"] * 3)
        scale, shift = image.metadata["coordinateTransformations"][1]
        self.assertEqual((scale["scale"], shift["translation"]), ([2 * VOXEL] * 3, [VOXEL / 2] * 3))
        means = self.expected[:, :132, :132].reshape(35, 2, 66, 2, 66, 2).mean(axis=(1, 3, 5), dtype=float)
        np.testing.assert_allclose(image.data[1][:, :66, :66].compute(), means, rtol=1e-6, atol=1e-12)

    def test_rechunk_keeps_every_type_between_h5py_and_zarr(self) -> None:
        folder = self.program.folder
        for index, dtype in enumerate(["u1", "i1", ">u2", "i2", "u4", ">i4", "u8", "i8", "f4", ">f8"]):
            shape = (5, 70, 9)
            values = np.random.default_rng(index).integers(0, 100, 8 * np.prod(shape), "u1").view(dtype)
            values = values[: np.prod(shape)].reshape(shape)
            with h5py.File(folder / f"{index}.h5", "w") as file:
                file["values"] = values
            self.program.call("rechunk", f"{index}.h5", f"{index}.zarr", "--chunks", "sinograms")
            ours = zarr.open_array(folder / f"{index}.zarr", mode="r")
            self.assertEqual((ours.chunks, ours.dtype), ((5, 1, 9), values.dtype.newbyteorder("=")))
            np.testing.assert_array_equal(ours[:], values)

            shards = (4, 30, 8) if index % 2 else None
            zarr.create_array(folder / f"theirs{index}.zarr", data=values, chunks=(2, 15, 4), shards=shards)
            self.program.call("rechunk", f"theirs{index}.zarr", f"back{index}.h5", "--compress")
            with h5py.File(folder / f"back{index}.h5") as file:
                np.testing.assert_array_equal(file[DATA], values)
